/* What some slow calls or turns did that the others did not. */
#pragma once

#include "analysis/calls/spans.h"
#include "analysis/causes/culprit.h"

enum deed_kind {
    DEED_OWN_WORK,    /* in a function that the others hardly run */
    DEED_COMMON_WORK, /* in one that they run too */
    DEED_WAIT,
    DEED_RUNNABLE,
    DEED_UNSAMPLED, /* running, with no samples or too few to name it */
    DEED_UNCAUGHT,  /* waiting, with no stack */
    DEED_ELSEWHERE, /* a goroutine is parked, or on another thread */
};

struct deed {
    enum deed_kind kind;
    double slow, other;     /* nanoseconds, in one of each on average */
    u64 samples;            /* of work */
    struct culprit culprit; /* for work and waits */
    struct culprit cause;   /* what ended a wait; its kind is SUSPECT_NONE if that is unknown */
    char *lock;             /* the name of the one that it waits for; may be NULL */
};

struct contrast {
    u64 slow_count, other_count;
    double slow, other;     /* the length of one of each */
    VEC(struct deed) deeds; /* by how much longer they take in a slow one */
};

struct contrast_setup {
    struct inquiry *inquiry;
    const struct recording *recording;
    const span_list *slow, *others; /* no two of one thread overlap */
    u64 other_count;                /* that `others` stand for */
    /* By function: those that every one lies under, and that so tell none apart. */
    const bool *is_common;
    size_t function_count;
    struct span_rules rules;
};

/* There is at least one slow span. The inquiry must outlive it. */
void contrast_init(struct contrast *contrast, const struct contrast_setup *setup);
/* A zeroed one too. */
void contrast_deinit(struct contrast *contrast);

/* Its share of the time that a slow one takes beyond the others, from 0 to 100. */
double contrast_percent(const struct contrast *contrast, const struct deed *deed);

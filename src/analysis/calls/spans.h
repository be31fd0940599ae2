/* What threads did during some stretches of their lives, such as calls. */
#pragma once

#include "analysis/causes/inquiry.h"
#include "analysis/causes/queues.h"

struct span {
    u64 start, end;
    u32 life;
};

typedef VEC(struct span) span_list;

/* Times are in nanoseconds, of all the spans together. A zeroed one is empty. */
struct span_account {
    charge_list work, waits; /* by sample */
    queued_waits queue;      /* the waits themselves */
    double all;
    double runnable;
    double unsampled;    /* running */
    double uncaught;     /* waiting */
    double unknown;      /* or a goroutine's, in which its thread did something else */
    bool is_oversampled; /* far more samples fell in them than their running explains */
    double worth;        /* of one sample of work */
};

struct span_rules {
    bool holds_idle; /* the spans may take in waits for work, which are then no part of them */
    /* If not NULL, only the samples that it accepts are the spans' own. */
    bool (*owns)(void *context, u32 sample);
    void *context;
};

/* Of very many spans, some stand for all. */
void span_account_init(struct span_account *account, const struct inquiry *inquiry,
                       const span_list *spans, const struct span_rules *rules);
void span_account_deinit(struct span_account *account);

/* Names what time was charged to: a function that works, a place that waits, or a command. */
#pragma once

#include "analysis/causes/places.h"
#include "analysis/causes/walk.h"

enum suspect_kind {
    SUSPECT_NONE,
    SUSPECT_WORK, /* a function with all that it calls, running or ready to */
    SUSPECT_WAIT,
    SUSPECT_COMMAND,
    SUSPECT_UNSAMPLED, /* running */
};

struct suspect {
    struct {
        const char *command; /* of a command */
        u32 kind;
        u32 id; /* a function or a place */
    } key;
    double time;
    u32 frame;  /* its line with most of the time, or NO_FRAME */
    u32 sample; /* one with its heaviest stack, or NO_SAMPLE */
    u32 life;
    u32 helper; /* the function, plus one, that does its work and others' too; or 0 */
    const char *chief_command; /* that has nearly all of its time, or NULL */
};

typedef VEC(struct suspect) suspect_list;

struct stack_facts {
    struct {
        u32 stack, location;
    } key;
    u32 first, count; /* in `frames`: from the innermost one that is the user's own, outwards */
    u32 leaf; /* the frame that it was in, whoever's that is; or what the user's script called */
    bool is_unread; /* it has a mark in place of its script's frames */
};

struct lineup {
    const struct history *history;
    const struct places *places;
    const struct profile *profile;
    struct symbolizer *symbolizer;
    TABLE(struct stack_facts) stacks;
    u32_vec frames, locations;
};

void lineup_init(struct lineup *lineup, const struct history *history, const struct places *places,
                 const struct profile *profile, struct symbolizer *symbolizer);
void lineup_deinit(struct lineup *lineup);

/* Replaces `functions` with the user's in a sample's stack, the innermost first. */
void lineup_list_functions(struct lineup *lineup, u32 sample, u32_vec *functions);
/* The place where it was blocked; NULL if it ran or was ready to. */
const struct place *lineup_blocked_at(const struct lineup *lineup, const struct charge *charge);
const char *lineup_command_of(const struct lineup *lineup, const struct charge *charge);
bool lineup_matches(struct lineup *lineup, const struct suspect *suspect,
                    const struct charge *charge);

/* The same for work, where its function is the user's innermost. */
bool lineup_is_directly_in(struct lineup *lineup, const struct suspect *work,
                           const struct charge *charge);

/* The function that best explains the running among the charges. It has no time yet. */
struct suspect lineup_choose_work(struct lineup *lineup, const charge_list *charges);
/*
 * The heavier of the function that works most and the place that waits longest. What a lock's waits
 * are charged themselves is its handing over, or has no known holder, and so comes last.
 */
struct suspect lineup_choose_chief(struct lineup *lineup, const charge_list *charges);
/* The share of its charges, from 0 to 1, that come through the function of a caller's frame. */
double lineup_share_of_caller(struct lineup *lineup, const charge_list *charges,
                              const struct suspect *suspect, u32 caller);
/*
 * Appends a partition of the charges, the heaviest first. `first`, which may be NULL, comes before
 * them all and takes what it matches. The rest go by their commands if it is one.
 */
void lineup_divide(struct lineup *lineup, const charge_list *charges, const struct suspect *first,
                   suspect_list *suspects);

/* The user's frames above a suspect in its heaviest stack, the nearest first. */
void lineup_callers(struct lineup *lineup, const struct suspect *suspect, u32_vec *frames);
/* In its heaviest stack, the frame of its helper or else the innermost; or NO_FRAME. */
u32 lineup_leaf(struct lineup *lineup, const struct suspect *suspect);

/* What a process calls itself: its arguments, or the titles that it writes over them. */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"

/* What a program calls itself for no longer than this after its start is passed over. */
#define CMDLINE_SETTLING_TIME (50 * MILLISECOND)
/* A title that lasts for less than this, or comes back, is a state and not a name. */
#define CMDLINE_STEADY_TIME SECOND
#define MOST_CMDLINE_PHASES 8

/*
 * Makes a line of what /proc/PID/cmdline held, and spoils `raw`. Returns NULL if there is none, and
 * the caller frees. `is_title` tells whether it looks like one.
 */
char *cmdline_from_raw(buffer *raw, bool *is_title);

struct cmdline_phase {
    u64 since;
    char *text;  /* NULL once it is withdrawn */
    bool is_new; /* or changed, since the owner last cleared this */
};

/*
 * One program's lines, from a fork or exec to the next. Titles that keep changing become one, made
 * of the words that they all start with: "postgres: app shop [local] ...".
 */
struct cmdline_history {
    u64 start;
    bool is_newborn;            /* else it was already running at `start` */
    char *latest;               /* as it was last seen, or inherited; NULL if neither */
    u64 last_seen, last_change; /* 0 until a look has found one */
    VEC(struct cmdline_phase) phases;
    size_t first_title; /* of those */
    char *stem;         /* the words that its titles share; NULL unless they keep changing */
};

/* `inherited` may be NULL. */
void cmdline_history_init(struct cmdline_history *history, u64 start, bool is_newborn,
                          const char *inherited);
void cmdline_history_deinit(struct cmdline_history *history);

void cmdline_history_note(struct cmdline_history *history, const char *text, bool is_title,
                          u64 now);
/* What was noted may have been another program's. */
void cmdline_history_withdraw(struct cmdline_history *history);

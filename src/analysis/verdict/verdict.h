/* What bounds a program, from how its time divides. See docs/causes.md for the rules. */
#pragma once

#include "analysis/counts/findings.h"
#include "analysis/waits/wait_kinds.h"

enum bound {
    BOUND_UNKNOWN,
    BOUND_CPU,
    BOUND_MEMORY,
    BOUND_BRANCH,
    BOUND_KERNEL,
    BOUND_PAGE_FAULTS,
    BOUND_IO,
    BOUND_LOCK,
    BOUND_SLEEP,
    BOUND_RUNQUEUE,
    BOUND_QUOTA,
    BOUND_UNCLEAR,
};

/* Times are in seconds, and summed over threads but for the first two. */
struct evidence {
    double wall;
    double all_blocked; /* in which no thread ran or could */
    double user, kernel, runnable;
    double shown_user, shown_kernel; /* the process's clock has more in it than the switches */
    const char
        *privileged; /* a program that could not be followed, and that took much of the run */
    double faults;
    double fault_share; /* of the kernel's samples, from 0 to 1; negative if it was not sampled */
    double waited[WAIT_KIND_COUNT];
    double longest[WAIT_KIND_COUNT]; /* the most of one thread, with the first thread's doubled */
    /* The critical path, or a server's time that is not idle, by what it is charged to. */
    bool knows_causes, has_path;
    double held_running, held[WAIT_KIND_COUNT];
    double locked;           /* the waits for locks that count */
    bool is_partly_off_path; /* the running; `user` and `kernel` then divide as on the path */
    double quota;            /* in CPUs; 0 if there is none */
    double throttled, throttled_share; /* its time; and of its periods, from 0 to 1 */
    unsigned cpus;
    bool knows_waits;
    finding_list findings;
};

enum bound bound_of(const struct evidence *evidence);
/* The run is too short to be judged. */
bool evidence_is_brief(const struct evidence *evidence);
/* It is a server that did next to nothing. */
bool evidence_is_idle(const struct evidence *evidence);
/* The wall time that its quota cost. */
double evidence_held_back(const struct evidence *evidence);

static inline bool bound_is_waiting(enum bound bound)
{
    return bound >= BOUND_IO && bound <= BOUND_SLEEP;
}

/* "cpu", "page-faults"; NULL if unknown. */
const char *bound_name(enum bound bound);
/* Whether this kind of wait is what such a verdict is about. */
bool bound_is_about(enum bound bound, enum wait_kind kind);

/* "It is CPU-bound: ...", without where. The caller frees. */
char *bound_sentence(enum bound bound, const struct evidence *evidence);
/* What to type next, and what for. */
void bound_advice(enum bound bound, const char **purpose, const char **command,
                  bool *reads_recording);

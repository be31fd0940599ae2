/*
 * The names that the user has asked for, and the functions that they come to stand for as the
 * target loads code. A better match takes the place of a worse one.
 */
#pragma once

#include "capture/ptrace/load_watch.h"
#include "pipeline/calls/probed_functions.h"

struct call_target {
    struct wanted_name wanted;
    enum grade grade;
    bool is_refused;
    char *candidates; /* those that it is a part of, if they are several; else NULL */
};

struct reviewed_module {
    u32 key; /* its id */
    bool is_own, may_launch, may_load;
};

struct call_targets {
    struct probe_layout *layout;
    const struct diag *diag;
    VEC(struct call_target) names;
    probed_functions functions;
    TABLE(struct reviewed_module) modules;
    string_vec warnings;
    bool has_late_match; /* in a library that a program loaded as it ran */
    bool has_replaced;   /* all probes; the caller may clear it */
};

/* All must outlive it. */
void call_targets_init(struct call_targets *targets, const string_vec *names,
                       struct probe_layout *layout, const struct diag *diag);
void call_targets_deinit(struct call_targets *targets);

/* Looks at the files that are new in a process, and probes what they have. It goes on after errors.
 */
struct error *call_targets_review(struct call_targets *targets, const struct process *process,
                                  bool is_starting) MUST_CHECK;
/* After the first processes: fails for a name that cannot turn up later, and tells of the others.
 */
struct error *call_targets_check(const struct call_targets *targets) MUST_CHECK;
/* Gives up a name that has no function yet, and that one of a script's has. Returns it, or NULL. */
struct call_target *call_targets_refuse_script(struct call_targets *targets,
                                               const struct machine *machine);

/* `process` is NULL if nothing is known of it yet. */
enum load_interest call_targets_interest(const struct call_targets *targets,
                                         const struct process *process);

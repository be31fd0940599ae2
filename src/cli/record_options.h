/* The options that the commands which measure share. */
#pragma once

#include "cli/options.h"
#include "pipeline/record/recorder.h"

extern const struct option target_options[];   /* for a struct target */
extern const struct option sampling_options[]; /* for a struct record_request */
extern const struct option agent_sampling_options[];
extern const struct option ring_options[]; /* for commands that choose their own events */
extern const struct option ring_and_unwind_options[];
extern const struct option recording_options[]; /* the same, for what writes a file */
extern const struct option stack_options[];     /* for a struct sampling */
extern const struct option filter_options[];    /* for the struct evlist that -e fills */

option_setter set_sampler;    /* enum sampler_choice */
option_setter set_call_graph; /* struct sampling; no value is -g */
option_setter add_events;     /* struct evlist */
option_setter set_ring_size;  /* u64 bytes */

struct error *record_request_check(const struct record_request *request) MUST_CHECK;
bool target_names_several_cgroups(const struct target *target);
/* As perf does with several targets: -p and -t come before -u, and that before -a and -C. */
void target_keep_narrowest(struct target *target, const struct diag *diag);

/* A sample's stack as `trace` shows it: "function (file)" for each frame, from the leaf up. */
#pragma once

#include "profile/symbolizer.h"

struct stack_names {
    struct locations locations;
    struct symbolizer symbolizer;
    stack_frames frames;
    VEC(const char *) names;
};

/* It must stay where it is. */
void stack_names_init(struct stack_names *stack, const struct machine *machine);
void stack_names_deinit(struct stack_names *stack);

/* Ends with NULL, and lasts until the next call. The names themselves last until deinit. */
const char *const *stack_names_of(struct stack_names *stack, const struct thread *thread,
                                  const struct perf_event_attr *attr, const struct record *record);

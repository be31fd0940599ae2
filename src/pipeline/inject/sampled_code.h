/* The code that a recording's samples, stacks and branches lie in. */
#pragma once

#include "pipeline/replay/replay.h"
#include "profile/locations.h"

struct code_visitor {
    void (*visit)(void *context, const struct thread *thread, const struct record *sample,
                  const struct location *location);
    void *context;
};

typedef VEC(struct module *) module_list;

/* Reads all the samples. `visitor` may be NULL, and sees only what is in a module. */
void sampled_code_read(struct replay *replay, const struct code_visitor *visitor,
                       module_list *sampled);

/* What the recording says; or else that of the file here, if it is shown to be the recorded one. */
struct build_id sampled_code_build_id(struct replay *replay, struct module *module);

/* Notes which lines of scripts a recording holds, and at its end writes the source around them. */
#pragma once

#include "formats/writer.h"
#include "machine/machine.h"

struct sampled_line {
    u64 key; /* its address */
    const struct module *module;
    u64 source_hash; /* the module's, when it was first sampled */
};

/* A zeroed one is empty. */
typedef TABLE(struct sampled_line) source_store;

void source_store_note(source_store *store, const struct module *module, u64 offset);
/* Nothing may be noted afterwards. */
void source_store_finish(source_store *store, const struct machine *machine, struct writer *writer);

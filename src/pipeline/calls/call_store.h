/* Writes timed calls into a recording as they come, with their functions and callers. */
#pragma once

#include "formats/calls_io.h"
#include "formats/writer.h"
#include "pipeline/calls/call_targets.h"

struct caller_place {
    struct {
        struct module *module; /* may be NULL */
        u64 offset, address;   /* that the call returns to */
    } key;
};

struct call_store {
    struct recording *recording;
    struct writer *writer;
    const struct call_targets *targets;
    struct call_packer packer;
    TABLE(struct caller_place) callers;
    u64 count;
    buffer last_written; /* of the chunk of probes */
};

/* All must outlive it. */
void call_store_init(struct call_store *store, struct recording *recording, struct writer *writer,
                     const struct call_targets *targets);
void call_store_deinit(struct call_store *store);

/* The number of a caller. `map` holds its return address, or is NULL. */
u32 call_store_caller(struct call_store *store, const struct map *map, u64 address);
/* It is a pairing's sink. */
void call_store_add(void *context, const struct call *call);
/* Hands the writer all so far. */
void call_store_flush(struct call_store *store);
/* The same, and adds the callers' lines. */
void call_store_finish(struct call_store *store);

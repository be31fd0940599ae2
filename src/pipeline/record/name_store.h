/* Notes which addresses a recording holds, and at its end writes their names, lines and code into
 * it. */
#pragma once

#include "base/diag.h"
#include "formats/writer.h"
#include "machine/machine.h"
#include "pipeline/record/clock_shift.h"
#include "pipeline/record/source_store.h"

struct sampled_place {
    struct {
        u64 module, offset;
    } key;
    u64 samples; /* its own */
};

/* What decoding a function has shown. */
struct code_outline {
    struct {
        u64 module, start;
    } key;
    buffer sizes;    /* of its instructions */
    u64_vec targets; /* the offsets outside it that it calls or jumps to */
};

/* A zeroed one is empty. It holds for as long as its machine's modules do. */
typedef TABLE(struct code_outline) code_outlines;

void code_outlines_deinit(code_outlines *outlines);

#define RECENT_PLACES 512

struct noted_place {
    const struct module *module;
    u64 offset;
};

/* Where a sample was, for one that is to be noted later, when its maps may have changed. */
struct listed_place {
    u64 offset;
    u32 module; /* its id */
    bool is_leaf;
};

typedef VEC(struct listed_place) place_list;

struct name_store {
    struct machine *machine;
    struct writer *writer;
    TABLE(struct sampled_place) places;
    struct noted_place recent[RECENT_PLACES]; /* some of those, by a hash */
    VEC(bool) has_identity;                   /* by module id: whether the file has been given it */
    struct idmap functions;  /* the interpreted ones that it has been given, by address */
    code_outlines *outlines; /* may be set, to spare later recordings the decoding */
    source_store sources;
    bool omits_source;               /* may be set */
    bool lists_all_build_ids;        /* the same */
    const struct clock_shift *shift; /* the same */
    place_list *list;                /* while places go there instead */
    bool has_kernel;
    u64 samples;
};

/* Both must outlive it. */
void name_store_init(struct name_store *store, struct machine *machine, struct writer *writer);
void name_store_deinit(struct name_store *store);

void name_store_note(struct name_store *store, const struct thread *thread,
                     const struct perf_event_attr *attr, const struct record *record);

/* The same in two steps. The first replaces what is in `list`. */
void name_store_list(struct name_store *store, const struct thread *thread,
                     const struct perf_event_attr *attr, const struct record *record,
                     place_list *list);
void name_store_note_listed(struct name_store *store, const struct record *record,
                            const struct listed_place *places, size_t count);

/* Adds the modules' build ids to `recording`. Returns false if it was cancelled through `diag`. */
bool name_store_finish(struct name_store *store, struct recording *recording,
                       const struct diag *diag);

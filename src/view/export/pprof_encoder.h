/* pprof's profile.proto, in gzip. It carries all the names, so pprof needs no binary. */
#pragma once

#include "analysis/stacks/selection.h"
#include "base/buffer.h"

#define PPROF_COUNTS "samples"
#define PPROF_CPU_TIME "cpu"
#define PPROF_THREAD_LABEL "comm"

struct pprof_type {
    const char *name, *unit;
};

struct pprof_style {
    bool has_counts;          /* each sample's first value is how many it stands for */
    struct pprof_type weight; /* of its last value, the period; with no name there is none */
    struct pprof_type period;
    bool is_brief; /* without addresses and mangled names */
    size_t longest_string;
};

struct pprof_function {
    struct {
        const char *file;
        u64 function;
    } key;
};

struct pprof_number {
    u32 key;
};

struct pprof_encoder {
    struct symbolizer *symbolizer;
    struct pprof_style style;
    buffer profile; /* all that has been added, not yet compressed */
    struct weight total;
    struct strpool strings;
    TABLE(struct pprof_function) functions;
    TABLE(struct pprof_number) locations, modules;
};

void pprof_encoder_init(struct pprof_encoder *encoder, struct symbolizer *symbolizer,
                        struct pprof_style style);
void pprof_encoder_deinit(struct pprof_encoder *encoder);

/* Returns its id. A sample adds those that it needs. */
u32 pprof_encoder_add_module(struct pprof_encoder *encoder, const struct module *module);
/* `locations` go from the leaf up. */
void pprof_encoder_add_sample(struct pprof_encoder *encoder, const u32 *locations, size_t depth,
                              struct weight weight, const char *thread);
/* Appends the file to `packed`. Times are in nanoseconds. */
void pprof_encoder_finish(struct pprof_encoder *encoder, u64 date, u64 duration, buffer *packed);

const char *pprof_unit(enum weight_unit unit);
/* Appends an entry's locations, from the leaf up. */
void pprof_stack_put(u32_vec *locations, const struct selection *selection,
                     const struct profile_entry *entry);

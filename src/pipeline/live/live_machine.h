/* The machine of running processes: it holds their files as they are mapped, and walks their
 * stacks. */
#pragma once

#include "capture/live_source.h"
#include "capture/process/live_modules.h"
#include "pipeline/interpreted/sources.h"

struct live_machine {
    const struct arch *arch; /* may be NULL */
    struct machine machine;
    struct live_modules modules;
    struct unwinder *unwinder;
    struct interpreters *interpreters;
    struct vms *vms;
    struct script_sources sources;
    struct record_sink names;     /* may be set, to be given the names that programs give threads */
    struct walk_pool *pool;       /* NULL until samples have come in numbers */
    struct kernel_tables *kernel; /* NULL until the kernel walks stacks too */
};

/* It must stay where it is. */
void live_machine_init(struct live_machine *live, const struct arch *arch,
                       const struct debug_search *search, const struct permits *permits);
void live_machine_deinit(struct live_machine *live);
/* Starts anew, with no processes and no files. The kernel's walker stays. */
void live_machine_clear(struct live_machine *live, const struct debug_search *search,
                        const struct permits *permits);
/* See `struct source_sink`. */
void live_machine_serve_kernel(struct live_machine *live, const struct table_store *store);

/* Any record but a sample. An mmap record may be changed; see live_modules_map(). */
void live_machine_apply(struct live_machine *live, struct record *record);
/* Any sample, whether or not it has been unwound. */
void live_machine_note_sample(struct live_machine *live, struct record *record);
void live_machine_unwind(struct live_machine *live, struct record *record, u64 register_mask,
                         enum stack_reach reach);
/* See `struct source_sink`. */
void live_machine_foresee(struct live_machine *live, const struct coming_sample *samples,
                          size_t count);
/* The first two as a sink, whose records go no further. */
struct source_sink live_machine_sink(struct live_machine *live);

/*
 * Has the kernel walk the stacks of a sampler's events, with the programs of bpf/. Their gates are
 * loaded at once. The walker follows, on another thread, when enough samples have come to repay it.
 * Where anything is refused, the events go on as if there were none, and the user is told once.
 */
#pragma once

#include "capture/bpf/walker_unit.h"
#include "capture/live_source.h"

struct kernel_walker;

/*
 * For those of the events that suit it. The result is NULL if all stacks are to be copied, which is
 * an error only with UNWIND_KERNEL.
 */
struct error *kernel_walker_create(const struct source_setup *setup,
                                   struct kernel_walker **result) MUST_CHECK;
void kernel_walker_destroy(struct kernel_walker *walker);

/* For each descriptor of each event, before any thread inherits it. */
void kernel_walker_attach(struct kernel_walker *walker, u32 event, int fd);

/* It is opened on a whole CPU. */
struct perf_event_attr kernel_walker_output(const struct arch *arch, enum walk_output_kind kind,
                                            u32 copy_size);
void kernel_walker_add_output(struct kernel_walker *walker, const struct walk_output *output);

/* Loads the walker now, once it has its outputs. */
struct error *kernel_walker_load(struct kernel_walker *walker) MUST_CHECK;
/* Takes each sample that arrives. */
void kernel_walker_count(struct kernel_walker *walker, const struct record *record);
/* Between batches: starts or finishes the loading, and then calls the sink's `serve_kernel`. */
void kernel_walker_work(struct kernel_walker *walker);

/* Loads all, for `doctor`. The error is part of a sentence; `log` may be NULL. */
struct error *kernel_walker_try(const struct arch *arch, const struct diag *log,
                                bool *walks_from_kernel) MUST_CHECK;

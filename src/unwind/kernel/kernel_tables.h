/*
 * ferv's side of the kernel's walker. It learns from the samples that the kernel could not walk
 * which tables to give it, and checks the walks that come back.
 */
#pragma once

#include "unwind/kernel/process_views.h"
#include "unwind/walk_state.h"

struct kernel_tables {
    struct module_tables modules;
    struct process_views views;
};

/* It must stay where it is. See unwinder_serve_kernel(). */
void kernel_tables_init(struct kernel_tables *tables, const struct table_store *store,
                        const struct arch *arch);
void kernel_tables_deinit(struct kernel_tables *tables);
/* Forgets all processes and modules, as the machine is about to. */
void kernel_tables_clear(struct kernel_tables *tables);

/* Takes a RECORD_WALK_MISS or an exit, after the machine has; and passes over other records. */
void kernel_tables_apply(struct kernel_tables *tables, const struct machine *machine,
                         const struct record *record);
/* Takes what ferv has made of a sample's copy. */
void kernel_tables_learn(struct kernel_tables *tables, const struct process *process,
                         const struct sample *sample);

/*
 * As walk_stack(), for a sample that has a `kernel_walk`. It is cut at the first step that does not
 * pass the checks that ferv's own would have had to, or that went by a map which had gone.
 */
enum walk_end kernel_tables_adopt(struct kernel_tables *tables, struct walker *walker,
                                  const struct walk_start *start, const struct process *process,
                                  const u8 *kernel_walk, walked_frame_vec *frames);

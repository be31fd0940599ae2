/* What the kernel has been told of each process's maps, and whether that is still true. */
#pragma once

#include "machine/machine.h"
#include "unwind/kernel/module_tables.h"

/* A zeroed one has no processes. */
struct process_views {
    struct module_tables *tables;
    struct idmap known; /* by ferv's pid */
    u32 last_generation;
};

/* The kernel has no view of this process, which it knows as `kernel_pid`. */
void process_views_add(struct process_views *views, const struct process *process, u32 kernel_pid);
void process_views_remove(struct process_views *views, i32 pid);
/* 0 while it is unknown. */
u32 process_views_kernel_pid(const struct process_views *views, i32 pid);
/* Removes all, also from the store. */
void process_views_clear(struct process_views *views);
void process_views_deinit(struct process_views *views);

/* If its view had no room for the mapping of this address, the next refresh chooses anew. */
void process_views_note_miss(struct process_views *views, const struct process *process,
                             u64 address);
/* Brings its view up to date, if it has one. */
void process_views_refresh(struct process_views *views, const struct process *process);
/* After that: whether each mapping in that generation of its view is still there. */
bool process_views_vouch(const struct process_views *views, const struct process *process,
                         u32 generation);

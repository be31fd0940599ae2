/* The objects of the kernel's walker, and their maps. */
#pragma once

#include "arch/arch.h"
#include "base/language.h"
#include "capture/bpf/bpf_unit.h"
#include "capture/bpf/walker_settings.h"
#include "unwind/kernel/table_store.h"

/* The kernel's memory for these is taken as they are filled. */
struct walker_limits {
    u32 blocks;    /* of 1 KiB */
    u32 processes; /* of 4 KiB */
};

/* An event of kernel_walker_output(), which leads into a ring. */
struct walk_output {
    int fd;
    i32 cpu;
    enum walk_output_kind kind;
    u32 switch_event; /* for OUTPUT_OF_SWITCHES */
    u64 ring_size;
};

/* A zeroed one is closed. Errors are parts of sentences. */
struct walker_unit {
    struct bpf_unit gates, walker, readers[LANGUAGE_COUNT];
    struct walker_settings settings;
    u32 cpu_limit;
    int maps[TABLE_PARTS];
};

/* `events` has a bit for each gate that is wanted. */
struct error *walker_unit_load_gates(struct walker_unit *unit, const struct arch *arch,
                                     u32 events) MUST_CHECK;
/* Any thread may. No gate calls the walker until walker_unit_start(). */
struct error *walker_unit_load_walker(struct walker_unit *unit,
                                      struct walker_limits limits) MUST_CHECK;
void walker_unit_start(const struct walker_unit *unit);
/* After that, any thread may. The walker calls it at once. */
struct error *walker_unit_load_reader(struct walker_unit *unit, enum language language) MUST_CHECK;
void walker_unit_close(struct walker_unit *unit);

/* Returns its descriptor. */
int walker_unit_gate(const struct walker_unit *unit, u32 event);
void walker_unit_add_output(struct walker_unit *unit, const struct walk_output *output);
/* As bpf_unit_explain(), for either. */
void walker_unit_explain(const struct walker_unit *unit, struct error *error,
                         const struct diag *diag, bool is_verbose);

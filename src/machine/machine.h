/*
 * The processes, threads and address spaces of the recorded machine. Feed it records in time
 * order, and it is as things were at the time of the latest.
 */
#pragma once

#include "base/idmap.h"
#include "event/interpreted.h"
#include "machine/address_space.h"
#include "machine/module_set.h"

struct process {
    i32 pid;
    u32 threads, counted_maps;
    struct address_space space;
    u64 version;            /* changes with the space, and is never the same in two processes */
    u64 last_mapped;        /* when it last mapped anything */
    u64 birth;              /* 0 if it was there before the recording */
    struct module *jit;     /* its own anonymous code */
    struct module *program; /* the first file that it mapped */
    const char *cmdline;    /* or its title; NULL if unknown. Equal texts are equal pointers. */
    u32 makers;             /* of all the files that it has mapped */
    struct map displaced;   /* the last file's code over which it mapped other memory */
    u32 comparisons;        /* that a recorder has made of that code and that memory */
    bool in_exec;           /* it has not yet been seen to run its new program */
    bool has_vm;            /* a recorder walks its stacks by a virtual machine's own tables */
    u32 root; /* a recorder's number for its view of the file system; children inherit it */
};

struct thread {
    i32 tid;
    struct process *process;
    const char *comm; /* equal names are equal pointers */
    bool is_named;
    u64 exit_time; /* 0 while it lives */
};

struct exited_thread {
    i32 tid;
    u64 time;
};

struct known_function {
    struct map map;
    struct interpreted_function function;
};

/* A zeroed machine is empty. */
struct machine {
    struct module_set modules;
    struct idmap threads, processes;
    struct idmap functions;            /* see functions.h; by address, without the line */
    struct address_space kernel_parts; /* modules and programs, which may lie inside `kernel` */
    struct map kernel;
    u64 kernel_reference; /* where this symbol lay, or 0 */
    const char *kernel_reference_name;
    VEC(struct exited_thread) exited;
    size_t exited_forgotten;
    u64 last_version;
    size_t maps, most_maps; /* in all processes, and the most that one has had */
};

void machine_deinit(struct machine *machine);

/* Returns the module that an mmap record is about: for a jitdump file, the process's JIT code. */
struct module *machine_apply(struct machine *machine, const struct record *record);
/* The same, for a record_sink. */
void machine_add(void *machine, struct record *record);

/* Adds the thread if it is unknown. Valid until the next machine_apply(). */
struct thread *machine_thread(struct machine *machine, i32 pid, i32 tid);

/* Sets `has_vm`, which counts as a change to the process. */
void machine_note_vm(struct machine *machine, struct process *process);

/* The map of the interpreted function that has this address, or NULL. */
const struct map *machine_find_interpreted(const struct machine *machine, u64 address);
/* `cpu_mode` is a PERF_RECORD_MISC_ value. NULL where nothing is known to be mapped. */
const struct map *machine_find_map(const struct machine *machine, const struct thread *thread,
                                   unsigned cpu_mode, u64 address);

/* Which binaries hold an interpreter, and which processes run one. It tells the kernel too. */
#pragma once

#include "base/diag.h"
#include "machine/machine.h"
#include "runtime/interpreter/interpreter.h"

struct kernel_tables;

struct roster_entry {
    const struct interpreter_code *code;
    struct module *module;
    u64 bias;
    struct reader_setup setup;
    u32 kernel_pid; /* under which the kernel has the setup; or 0 */
};

struct surveyed_module {
    bool is_surveyed;
    struct interpreter_code *code; /* NULL unless it has an interpreter that is known */
    u32 misfits; /* how often a living process has not fitted it, before any did */
    bool has_fitted, is_refused;
};

struct roster {
    const struct diag *diag;
    struct kernel_tables *kernel;        /* NULL until the kernel walks stacks too */
    VEC(struct surveyed_module) modules; /* by id */
    struct idmap processes;
    struct roster_entry families[READER_FAMILIES]; /* the latest; see `struct reader_setup` */
    u32 family_count, last_generation;
};

void roster_init(struct roster *roster, const struct diag *diag);
/* It leaves the kernel's tables alone. */
void roster_deinit(struct roster *roster);
/* Removes all processes, also from those. */
void roster_clear(struct roster *roster);

/* For a sample whose stack has been walked. NULL unless its process runs an interpreter. */
const struct roster_entry *roster_find(struct roster *roster, const struct record *record,
                                       struct code_reader memory);
/* It has ended, or runs another program. */
void roster_remove(struct roster *roster, i32 pid);

/* For a process whose memory may not be read. */
void roster_warn_of_refusal(const struct diag *diag, i32 pid, enum language language);

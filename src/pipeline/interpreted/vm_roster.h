/* Which binaries hold a virtual machine, and what is known of each process that runs one. */
#pragma once

#include "base/diag.h"
#include "runtime/vm/vm.h"

struct vm_binary {
    bool is_surveyed;
    struct vm_build *build; /* NULL unless it has one that ferv knows */
    bool is_refused;        /* a process's memory has been */
};

struct vm_roster {
    struct machine *machine;
    const struct arch *arch; /* may be NULL */
    const struct diag *diag;
    VEC(struct vm_binary) binaries; /* by their modules' ids */
    struct idmap processes;
};

void vm_roster_init(struct vm_roster *roster, struct machine *machine, const struct arch *arch,
                    const struct diag *diag);
void vm_roster_deinit(struct vm_roster *roster);

/* For a sample of the process. NULL unless it runs one that can be read. */
struct vm *vm_roster_find(struct vm_roster *roster, struct process *process,
                          const struct record *record, struct code_reader memory);
/* It has ended, or runs another program. */
void vm_roster_remove(struct vm_roster *roster, i32 pid);

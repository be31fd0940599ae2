/* The variable that holds an address of a process's static data. */
#pragma once

#include "machine/machine.h"

struct variable {
    struct module *module;
    struct symbol symbol;
    u64 offset; /* into it */
};

/* Data is seldom among the recorded maps, so it is found from the code that lies beside it. */
bool process_find_variable(const struct process *process, u64 address, struct variable *variable);

/* Finds the functions that a user's name stands for, among the symbols of a loaded file. */
#pragma once

#include "base/text.h"
#include "binary/elf/function_exits.h"
#include "binary/name_match.h"
#include "machine/machine.h"

/* The user's own code is the program, and any library that is not installed. */
enum grade {
    GRADE_NONE,
    GRADE_PART, /* of a name in the user's own code */
    GRADE_LIBRARY_UNQUALIFIED,
    GRADE_LIBRARY_WHOLE,
    GRADE_OWN_UNQUALIFIED,
    GRADE_OWN_WHOLE,
};

/* One function, with all its copies and parts. Addresses are as the ELF file has them. */
struct found_function {
    struct module *module;
    char *symbol, *name;   /* without the marks of copies; and that made readable */
    address_ranges parts;  /* all its code */
    address_ranges heads;  /* those that calls begin in */
    u64_vec inner_entries; /* where a caller that has inlined the head goes on */
};

struct found_functions {
    enum grade grade;
    VEC(struct found_function) all;
};

/* Keeps those of the best grade, among these and the module's. */
void function_search(struct found_functions *found, struct module *module, bool is_own,
                     const struct wanted_name *wanted);
void found_function_deinit(struct found_function *function);
void found_functions_deinit(struct found_functions *found);

/*
 * The real functions that one of this name was inlined into, as "a, b and 3 more"; or NULL. With an
 * address, only those of its compilation unit. `self` may name one to leave out. The caller frees.
 */
char *function_search_inlined(struct module *module, const char *name, u64 address,
                              const char *self);
/* Offers the module's names as what a misspelt one meant. */
void function_search_offer(struct module *module, bool is_own, struct nearest *nearest);

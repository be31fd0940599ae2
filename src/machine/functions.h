/* The interpreted functions that a machine knows. All its processes share their addresses. */
#pragma once

#include "event/interpreted.h"
#include "machine/machine.h"

/* Copies it, unless its address is taken or is no function's. */
void machine_add_function(struct machine *machine, const struct interpreted_function *function);
/* For the address of any of its lines; or NULL. It lasts as long as the machine. */
const struct interpreted_function *machine_find_function(const struct machine *machine,
                                                         u64 address);

/* These give a frame at line 0. They add what is new, at an address that a hash chooses. */
struct walked_frame machine_function_frame(struct machine *machine, enum language language,
                                           struct interpreted_function function);
struct walked_frame machine_builtin_frame(struct machine *machine, enum language language,
                                          const char *name);
struct walked_frame machine_mark_frame(struct machine *machine, enum language language,
                                       enum interpreted_mark mark);

/* A module's offsets are its addresses without the language. */
static inline u64 interpreted_address_in(const struct module *module, u64 offset)
{
    return interpreted_address(module->language, 0) | offset;
}

/* Java's threads: their names, and who holds the locks that they wait for. */
#pragma once

#include "runtime/java/hotspot_state.h"

/* See `struct vm_kind`. */
bool hotspot_name_thread(struct vm *vm, u64 sp, buffer *name);
bool hotspot_find_holder(struct vm *vm, u64 sp, struct vm_stack *holder);

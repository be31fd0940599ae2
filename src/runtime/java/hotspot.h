/* OpenJDK's virtual machine. */
#pragma once

#include "runtime/java/hotspot_layout.h"

extern const struct vm_kind vm_hotspot;

/* For a process whose layout has been read. */
struct vm *hotspot_create(const struct vm_setup *setup, const struct hotspot_layout *layout,
                          u32 major);

/* Which methods run at an address of a compiled one, with those that were inlined. */
#pragma once

#include "runtime/java/hotspot_blobs.h"

/* Appends them, the innermost first. Returns false if it is no place that the compiler noted. */
bool hotspot_describe_noted(struct hotspot *java, struct blob *blob, u64 address,
                            walked_frame_vec *frames);
/* See `describe` in `struct vm_kind`. */
u64 hotspot_describe(struct vm *vm, struct vm_code *code, u64 address, walked_frame_vec *frames);

/*
 * Which methods run at an address of a compiled one, with those that were inlined.
 *
 * The compilers note that only where a thread may stop: at calls, safepoint polls and traps. So a
 * caller's answer is exact, and any other address gets that of the nearest such place to which
 * control can flow from it. The next one by address may belong to another loop altogether.
 */
#pragma once

#include "runtime/java/hotspot_blobs.h"

/* Appends them, the innermost first. Returns false if it is no place that the compiler noted. */
bool hotspot_describe_return(struct hotspot *java, struct blob *blob, u64 address,
                             walked_frame_vec *frames);
/* See `describe` in `struct vm_kind`. */
u64 hotspot_describe(struct vm *vm, struct vm_code *code, u64 address, walked_frame_vec *frames);

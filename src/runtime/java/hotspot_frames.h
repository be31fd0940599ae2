/*
 * Steps out of HotSpot's frames. Compiled code keeps no frame pointer, but its blob knows the size
 * of its frame. The interpreter has one, and extends its caller's frame for its locals:
 *
 *     | compiled caller       | <- sender's sp
 *     | locals                |
 *     | return address        |
 *     | caller's fp           | <- fp
 *     | sender's sp           |    -1
 *     | Method                |    -3
 *     | bytecode pointer      |    -8, or -9 on ARM64
 *
 * An interrupted frame may be half built, and most stubs do not say what theirs is like. So there
 * are several ways out, and the first that leads to a place to which a call returns is taken.
 */
#pragma once

#include "runtime/java/hotspot_state.h"

/* See `struct vm_kind`. */
enum guidance hotspot_step(struct vm *vm, struct walk *walk);

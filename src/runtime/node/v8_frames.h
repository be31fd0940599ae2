/*
 * Steps out of V8's frames, all of which keep a frame pointer:
 *
 *     | return address         |
 *     | caller's fp            | <- fp
 *     | context, or a marker   |    a marker has its lowest bit clear, and no more follows
 *     | closure                |
 *     | number of arguments    |
 *     | bytecode               |    these two only in the interpreter
 *     | offset in the bytecode |
 *
 * But the interpreter's handlers and many builtins make no frame, and any code may be interrupted
 * before it has. Then fp is its caller's, whose address is still on the stack or in a register.
 */
#pragma once

#include "runtime/node/v8_heap.h"

/* See `struct vm_kind`. */
enum guidance v8_step(struct vm *vm, struct walk *walk);

/*
 * Finds the builtins that have left the stack by a jump, as one does that only checks its
 * arguments:
 *
 *     call *%rax   ->   unicode_replace: ...; jmp replace   ->   replace
 *
 * The frame of replace() stands for str.replace if its caller has called through a pointer, and no
 * other function that a pointer may lead to jumps there.
 */
#pragma once

#include "runtime/interpreter/interpreter.h"

/*
 * Adds such functions to `code->builtins`, and sets `code->pointer_calls`. `pointers` has the
 * values in the binary's data, which tell what else may be called so.
 */
void builtin_jumps_add(struct image *image, const u64_vec *pointers, struct interpreter_code *code);
/* Whether the call that returns to this address of the binary goes where a variable says. */
bool pointer_calls_include(struct pointer_calls *calls, u64 return_address);
/* Takes NULL too. */
void pointer_calls_destroy(struct pointer_calls *calls);

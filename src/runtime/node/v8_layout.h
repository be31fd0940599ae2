/*
 * Where V8 keeps what ferv reads. node exports most of it, as constants named v8dbg_*. An offset
 * counts from an object's start, which is one byte before its pointer.
 */
#pragma once

#include "runtime/vm/vm.h"

#define V8_ABSENT INT32_MIN

struct v8_layout {
    i32 major, minor, tagged_size, smi_shift;
    i32 map_type, string_length, string_chars, first_nonstring;
    i32 code_type, function_type, last_function_type, shared_type, script_type, scope_type;
    i32 bytecode_type, byte_array_type, trusted_bytes_type;
    i32 function_shared, shared_name, shared_script, shared_flags;
    i32 script_source, script_name, scope_locals, scope_variables;
    i32 bytecode_data, bytecode_positions;
    i32 code_start; /* where a Code has the address of its instructions, or has those themselves */
    i32 code_size, code_flags, code_deopt, code_positions, baseline_kind, first_script_kind;
    i32 deopt_literals, deopt_shared, deopt_inlinings;
    i32 fp_function, fp_bytecode, fp_offset, bytecode_register, offset_register;
    i32 closure_register, builtin_exit;
    i32 has_instruction_streams; /* their type, if Code and its instructions are two objects */
};

#define V8_MOST_BYTECODES 256
#define V8_MOST_OPERATIONS 128

struct v8_build {
    struct vm_build build;
    struct v8_layout layout;
    struct address_range builtins;           /* the machine code that is in the binary */
    u8 bytecode_sizes[3][V8_MOST_BYTECODES]; /* by the width of their operands; or all 0 */
    u32 operand_counts[V8_MOST_OPERATIONS];  /* see v8_deopts.h */
    u32 operation_count;                     /* 0 in a stripped file */
};

void v8_build_read(struct image *image, struct v8_build *build);
/* NULL if it can be read; else what it is, for the caller to free. */
char *v8_build_refusal(const struct v8_build *build);

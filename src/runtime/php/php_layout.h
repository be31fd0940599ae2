/*
 * Where PHP keeps what ferv reads, on x86-64 and ARM64 alike. What every known version agrees on
 * is a constant, which scripts/layouts/php.c checks; the rest is in a version's row.
 */
#pragma once

#include "base/util.h"

enum php_offset {
    PHP_FRAME_OP = 0,
    PHP_FRAME_RESULT = 16,
    PHP_FRAME_FUNCTION = 24,
    PHP_FRAME_THIS = 32,
    PHP_FRAME_INFO = 40,
    PHP_FRAME_CALLER = 48,
    PHP_FRAME_SIZE = 80, /* without the slots that follow */
    PHP_SLOT_SIZE = 16,

    PHP_FUNCTION_TYPE = 0,
    PHP_FUNCTION_FLAGS = 4,
    PHP_FUNCTION_NAME = 8,
    PHP_FUNCTION_SCOPE = 16,
    PHP_FUNCTION_REQUIRED = 36, /* arguments */
    PHP_FUNCTION_RESERVED_SLOTS = 6,

    PHP_CLASS_NAME = 8,

    PHP_STRING_TYPE = 4,
    PHP_STRING_LENGTH = 16,
    PHP_STRING_TEXT = 24,

    PHP_OP_HANDLER = 0,
    PHP_OP_RESULT = 16,
    PHP_OP_EXTENDED = 20,
    PHP_OP_LINE = 24,
    PHP_OP_CODE = 28,
    PHP_OP_RESULT_TYPE = 31, /* 0 if it is not used */
    PHP_OP_SIZE = 32,
};

enum php_value {
    PHP_TYPE_STRING = 6,
    PHP_TYPE_MASK = 0xf,

    PHP_INTERNAL_FUNCTION = 1,
    PHP_USER_FUNCTION = 2,
    PHP_EVAL_CODE = 4,
    PHP_HAS_TYPE_HINTS = 1 << 8,
    PHP_IS_TRAMPOLINE = 1 << 18,

    PHP_CALL_HAS_THIS = 0x308,
    PHP_CALL_TOP = 1 << 17,
    PHP_CALL_GENERATOR = 1 << 24,

    PHP_DO_FCALL = 60,
    PHP_INCLUDE_OR_EVAL = 73,
    PHP_FETCH_OBJ_R = 82,
    PHP_DO_ICALL = 129,
    PHP_DO_UCALL = 130,
    PHP_DO_FCALL_BY_NAME = 131,
    PHP_HANDLE_EXCEPTION = 149,
    PHP_YIELD_FROM = 166,
    PHP_FRAMELESS_FIRST = 204,
    PHP_FRAMELESS_LAST = 207,

    PHP_VM_CALL = 1,
    PHP_VM_HYBRID = 4,
};

struct php_layout {
    u32 version; /* 802 for 8.2 */
    u32 api;
    u16 bailout, frame; /* in the globals */
    u16 variable_count, temporary_count, op_count, ops, file, first_line, reserved;
    u16 generator_frame, generator_inner, generator_placeholder;
};

/* NULL for a version that ferv does not know. */
const struct php_layout *php_layout_find(u32 version);

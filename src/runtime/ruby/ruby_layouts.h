/* Where Ruby keeps what its reader needs, on 64-bit machines. The programs in bpf/ include this. */
#pragma once

#include "runtime/interpreter/reading.h"

/* What every version agrees on. Offsets are named for their struct, as in `struct ruby_layout`. */
enum {
    RUBY_VM_RACTORS = 8,
    RUBY_VM_MAIN_THREAD = 40,
    RUBY_LINK_PREVIOUS = 8,
    RUBY_THREAD_RACTOR = 24,
    RUBY_THREAD_VM = 32,
    RUBY_CONTEXT_STACK = 0,
    RUBY_CONTEXT_STACK_WORDS = 8,
    RUBY_CONTEXT_FRAME = 16,
    RUBY_MACHINE_START = 0,
    RUBY_MACHINE_SIZE = 16,
    RUBY_FRAME_PC = 0,
    RUBY_FRAME_ISEQ = 16,
    RUBY_FRAME_ENVIRONMENT = 32,
    RUBY_ISEQ_BODY = 16,
    RUBY_BODY_SIZE = 4,
    RUBY_BODY_CODE = 8,
    RUBY_BODY_PATH = 64,
    RUBY_BODY_LABEL = 80,
    RUBY_BODY_FIRST_LINE = 88,
    RUBY_METHOD_DEFINITION = 16,
    RUBY_METHOD_CALLED_ID = 24,
    RUBY_METHOD_OWNER = 32,
    RUBY_DEFINITION_ISEQ = 8,
    RUBY_DEFINITION_ID = 32,
    RUBY_SVAR_METHOD = 8,
    RUBY_CALL_CACHE = 8,
    RUBY_CACHE_METHOD = 16,
    RUBY_OBJECT_CLASS = 8,
    RUBY_OBJECT_SIZE = 40, /* of the smallest */
    RUBY_STRING_LENGTH = 16,
    RUBY_STRING_BYTES = 24,
    RUBY_ARRAY_EMBEDDED = 16,
    RUBY_ARRAY_ITEMS = 32,
    RUBY_SYMBOLS_IDS = 16,

    /* Up to 3.1 a class's name is in a hash table of its variables. */
    RUBY_CLASS_EXTENSION = 24,
    RUBY_EXTENSION_TABLE = 8,
    RUBY_TABLE_BOUND = 40,
    RUBY_TABLE_ENTRIES = 48,
    RUBY_ENTRY_KEY = 8,
    RUBY_ENTRY_VALUE = 16,
    RUBY_ENTRY_SIZE = 24,
    /* In 3.2 it is in an array of them, which a chain of shapes describes. */
    RUBY_CLASS_VARIABLES = 32,
    RUBY_SHAPE_NAME = 8,
    RUBY_SHAPE_COUNT = 16,
    RUBY_SHAPE_PARENT = 28,
    RUBY_SHAPE_SIZE = 32,
};

/* A context is an rb_execution_context_t, and a body an rb_iseq_constant_body. 0 is for none. */
struct ruby_layout {
    u16 version; /* 301 for 3.1 */
    u16 thread_context, thread_native;
    u16 native_id; /* in the thread itself, if that has no native part */
    u16 context_thread, context_machine;
    u16 frame_size, frame_jit;
    u16 body_lines, line_size;
    u16 class_path, class_attached;
    u16 singleton_flag, cache_kind;
};

/*
 * Some offsets change with patch releases and with the size of the C library's locks. Those are
 * not in a layout: they are measured in each process.
 */
struct ruby_setup {
    struct ruby_layout layout;
    u16 ractor_link, ractor_threads, thread_unblock;
    u32 path_serial, attached_serial, missing_serial; /* of three symbols */
    u64 vm, shapes;
    u64 symbols; /* the variable that holds the array of all their names */
};

_Static_assert(sizeof(struct ruby_setup) <= READER_SETUP_WORDS * sizeof(u64), "it must fit");

/* NULL for an unknown version. */
const struct ruby_layout *ruby_layout_find(unsigned major, unsigned minor);

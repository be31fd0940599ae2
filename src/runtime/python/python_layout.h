/* Where one version of CPython keeps what ferv reads. The programs in bpf/ include this too. */
#pragma once

#include "base/util.h"

/* In bytes. A field that a version lacks is at 0. */
struct python_offsets {
    /* From 3.13 the binary has these in a table of its own. */
    u16 runtime_interpreters; /* the newest; the main one follows it */
    u16 interpreter_next, interpreter_threads;
    u16 thread_next, thread_interpreter, thread_id, thread_frame, thread_base_frame;
    u16 frame_previous, frame_code, frame_place, frame_owner, frame_locals, frame_copy;
    u16 code_name, code_file, code_first_line, code_lines, code_instructions, code_copies;
    u16 object_type, object_size, bytes_data, type_flags;
    u16 text_length, text_state, text_ascii_data;
    u16 dict_keys, dict_values;
};

struct python_layout {
    u8 minor;
    bool is_free_threaded;
    struct python_offsets at;

    u16 main_thread; /* from `runtime_interpreters` */
    u16 thread_cframe, thread_root_cframe, cframe_frame;
    u16 frame_is_entry, frame_state, frame_state_running, frame_stack_top, frame_return;
    u16 code_first_traceable, code_locals, code_stack, code_copies_entries;
    u16 text_compact_data, text_kind_shift; /* the bits for "compact" and "ASCII" follow the kind */
    u16 type_name, type_basic_size, type_methods, type_dict_offset, type_shared_keys;
    u16 keys_count, keys_indices, values_items;
    u16 code_basic_size, frame_basic_size;
};

/* In an object that the interpreter only borrows, the lowest bits say so. */
#define PYTHON_REFERENCE_TAGS UINT64_C(3)

struct python_setup {
    u64 interpreters; /* the address of their list */
    u64 code_type;
    u16 thread_size, frame_size, code_size; /* enough of each for the fields that are read */
    struct python_layout layout;
};

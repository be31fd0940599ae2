/*
 * Prints CPython's row for src/runtime/python/python_releases.c:
 *
 *     scripts/layouts/print python -I PREFIX/include/python3.13 [-DPy_GIL_DISABLED]
 */
#define Py_BUILD_CORE
#include <Python.h>
#include <frameobject.h>

#include "probe.h"

#define MINOR PY_MINOR_VERSION

#include <internal/pycore_pystate.h>
#if MINOR >= 9
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if MINOR >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#endif
#if MINOR >= 14
#include <internal/pycore_interpframe.h>
#endif

#ifdef Py_GIL_DISABLED
#define HAS_COPIES (MINOR >= 14)
#else
#define HAS_COPIES 0
#endif

#define IN_TABLE(name, member) OFFSET(name, _Py_DebugOffsets, member)

static void print_thread_offsets(void)
{
    OFFSET(runtime_interpreters, _PyRuntimeState, interpreters.head);
    OFFSET(interpreter_next, PyInterpreterState, next);
#if MINOR >= 11
    OFFSET(interpreter_threads, PyInterpreterState, threads.head);
#else
    OFFSET(interpreter_threads, PyInterpreterState, tstate_head);
#endif
    OFFSET(thread_next, PyThreadState, next);
    OFFSET(thread_interpreter, PyThreadState, interp);
    OFFSET(thread_id, PyThreadState, thread_id);
#if MINOR >= 13
    OFFSET(thread_frame, PyThreadState, current_frame);
#elif MINOR <= 10
    OFFSET(thread_frame, PyThreadState, frame);
#endif
#if MINOR >= 15
    OFFSET(thread_base_frame, PyThreadState, base_frame);
#endif
}

static void print_frame_offsets(void)
{
#if MINOR <= 10
    OFFSET(frame_previous, PyFrameObject, f_back);
    OFFSET(frame_code, PyFrameObject, f_code);
    OFFSET(frame_place, PyFrameObject, f_lasti);
    OFFSET(frame_locals, PyFrameObject, f_localsplus);
#else
    OFFSET(frame_previous, _PyInterpreterFrame, previous);
#if MINOR <= 12
    OFFSET(frame_code, _PyInterpreterFrame, f_code);
    OFFSET(frame_place, _PyInterpreterFrame, prev_instr);
#else
    OFFSET(frame_code, _PyInterpreterFrame, f_executable);
    OFFSET(frame_place, _PyInterpreterFrame, instr_ptr);
#endif
    OFFSET(frame_owner, _PyInterpreterFrame, owner);
    OFFSET(frame_locals, _PyInterpreterFrame, localsplus);
#endif
#if HAS_COPIES
    OFFSET(frame_copy, _PyInterpreterFrame, tlbc_index);
#endif
}

static void print_object_offsets(void)
{
#if MINOR >= 11
    OFFSET(code_name, PyCodeObject, co_qualname);
    OFFSET(code_instructions, PyCodeObject, co_code_adaptive);
#else
    OFFSET(code_name, PyCodeObject, co_name);
#endif
    OFFSET(code_file, PyCodeObject, co_filename);
    OFFSET(code_first_line, PyCodeObject, co_firstlineno);
#if MINOR >= 10
    OFFSET(code_lines, PyCodeObject, co_linetable);
#else
    OFFSET(code_lines, PyCodeObject, co_lnotab);
#endif
#if HAS_COPIES
    OFFSET(code_copies, PyCodeObject, co_tlbc);
#endif
    OFFSET(object_type, PyObject, ob_type);
    OFFSET(object_size, PyVarObject, ob_size);
    OFFSET(bytes_data, PyBytesObject, ob_sval);
    OFFSET(type_flags, PyTypeObject, tp_flags);
    OFFSET(text_length, PyASCIIObject, length);
    OFFSET(text_state, PyASCIIObject, state);
    VALUE(text_ascii_data, sizeof(PyASCIIObject));
    OFFSET(dict_keys, PyDictObject, ma_keys);
    OFFSET(dict_values, PyDictObject, ma_values);
}

static void print_stack_facts(void)
{
    VALUE(main_thread,
          offsetof(_PyRuntimeState, main_thread) - offsetof(_PyRuntimeState, interpreters.head));
#if MINOR >= 10 && MINOR <= 12
    OFFSET(thread_cframe, PyThreadState, cframe);
#endif
#if MINOR == 11 || MINOR == 12
    OFFSET(thread_root_cframe, PyThreadState, root_cframe);
    OFFSET(cframe_frame, _PyCFrame, current_frame);
#endif
#if MINOR <= 9
    OFFSET(frame_state, PyFrameObject, f_executing);
    VALUE(frame_state_running, 1);
#elif MINOR == 10
    OFFSET(frame_state, PyFrameObject, f_state);
    VALUE(frame_state_running, FRAME_EXECUTING);
#elif MINOR == 11
    OFFSET(frame_is_entry, _PyInterpreterFrame, is_entry);
#endif
#if MINOR >= 13
    OFFSET(frame_return, _PyInterpreterFrame, return_offset);
#elif MINOR >= 11
    OFFSET(frame_stack_top, _PyInterpreterFrame, stacktop);
#endif
#if MINOR >= 11
    OFFSET(code_first_traceable, PyCodeObject, _co_firsttraceable);
    OFFSET(code_locals, PyCodeObject, co_nlocalsplus);
    OFFSET(code_stack, PyCodeObject, co_stacksize);
#endif
#if HAS_COPIES
    OFFSET(code_copies_entries, _PyCodeArray, entries);
#endif
}

static int text_kind_shift(void)
{
    PyASCIIObject text = {.state.kind = 1};
    unsigned state;
    memcpy(&state, &text.state, sizeof(state));
    return __builtin_ctz(state);
}

static void print_object_facts(void)
{
    VALUE(text_compact_data, sizeof(PyCompactUnicodeObject));
    VALUE(text_kind_shift, text_kind_shift());
    OFFSET(type_name, PyTypeObject, tp_name);
    OFFSET(type_basic_size, PyTypeObject, tp_basicsize);
    OFFSET(type_methods, PyTypeObject, tp_methods);
    OFFSET(type_dict_offset, PyTypeObject, tp_dictoffset);
    OFFSET(type_shared_keys, PyHeapTypeObject, ht_cached_keys);
#if MINOR >= 11
    OFFSET(keys_count, PyDictKeysObject, dk_nentries);
    OFFSET(keys_indices, PyDictKeysObject, dk_indices);
    OFFSET(values_items, PyDictValues, values);
    OFFSET(code_basic_size, PyCodeObject, co_code_adaptive);
    VALUE(frame_basic_size,
          offsetof(PyFrameObject, _f_frame_data) + offsetof(_PyInterpreterFrame, localsplus));
#else
    /* No installed header has these two: five words come first, and the last is the count. */
    VALUE(keys_count, 4 * sizeof(void *));
    VALUE(keys_indices, 5 * sizeof(void *));
    VALUE(code_basic_size, sizeof(PyCodeObject));
    VALUE(frame_basic_size, sizeof(PyFrameObject));
#endif
}

static void print_table_places(void)
{
#if MINOR >= 13
    printf(" .in_table = {");
    IN_TABLE(runtime_interpreters, runtime_state.interpreters_head);
    IN_TABLE(interpreter_next, interpreter_state.next);
    IN_TABLE(interpreter_threads, interpreter_state.threads_head);
    IN_TABLE(thread_next, thread_state.next);
    IN_TABLE(thread_interpreter, thread_state.interp);
    IN_TABLE(thread_id, thread_state.thread_id);
    IN_TABLE(thread_frame, thread_state.current_frame);
#if MINOR >= 15
    IN_TABLE(thread_base_frame, thread_state.base_frame);
#endif
    IN_TABLE(frame_previous, interpreter_frame.previous);
    IN_TABLE(frame_code, interpreter_frame.executable);
    IN_TABLE(frame_place, interpreter_frame.instr_ptr);
    IN_TABLE(frame_owner, interpreter_frame.owner);
    IN_TABLE(frame_locals, interpreter_frame.localsplus);
    IN_TABLE(code_name, code_object.qualname);
    IN_TABLE(code_file, code_object.filename);
    IN_TABLE(code_first_line, code_object.firstlineno);
    IN_TABLE(code_lines, code_object.linetable);
    IN_TABLE(code_instructions, code_object.co_code_adaptive);
#if HAS_COPIES
    IN_TABLE(frame_copy, interpreter_frame.tlbc_index);
    IN_TABLE(code_copies, code_object.co_tlbc);
#endif
    IN_TABLE(object_type, pyobject.ob_type);
    IN_TABLE(object_size, bytes_object.ob_size);
    IN_TABLE(bytes_data, bytes_object.ob_sval);
    IN_TABLE(type_flags, type_object.tp_flags);
    IN_TABLE(text_length, unicode_object.length);
    IN_TABLE(text_state, unicode_object.state);
    IN_TABLE(text_ascii_data, unicode_object.asciiobject_size);
    IN_TABLE(dict_keys, dict_object.ma_keys);
    IN_TABLE(dict_values, dict_object.ma_values);
    printf("}");
#endif
}

int main(void)
{
    printf(".layout = {");
    VALUE(minor, MINOR);
#ifdef Py_GIL_DISABLED
    printf(" .is_free_threaded = true,");
#endif
    printf(" .at = {");
    print_thread_offsets();
    print_frame_offsets();
    print_object_offsets();
    printf("},");
    print_stack_facts();
    print_object_facts();
    printf("},");
    print_table_places();
}

#include "runtime/python/python.h"

#include <stdio.h>

#include "runtime/interpreter/builtin_jumps.h"
#include "runtime/python/python_builtins.h"
#include "runtime/python/python_lines.h"
#include "runtime/python/python_reader.h"
#include "runtime/python/python_releases.h"
#include "runtime/python/python_thread_name.h"

#define LOOP "_PyEval_EvalFrameDefault"
#define TABLE_COOKIE "xdebugpy"
#define FIRST_WITH_TABLE 13
#define LEVEL_ALPHA 0xa
#define LEVEL_CANDIDATE 0xc /* from here on a version's layouts are frozen */
#define LEVEL_FINAL 0xf

_Static_assert(sizeof(struct python_setup) <= READER_SETUP_WORDS * sizeof(u64), "it must fit");

struct python_code {
    struct interpreter_code code;
    struct export runtime, code_type;
    struct python_setup setup;
    struct arena names;
};

/* How `_PyRuntime` starts, from 3.13. */
struct table_header {
    char cookie[8];
    u64 version, is_free_threaded;
};

/* The interpreter had no number for its version until 3.11, but each added to its interface. */
static unsigned find_early_minor(const struct elf_file *file)
{
    static const char *const firsts[] = {"PyCode_NewWithPosOnlyArgs", "PyFrame_GetBack",
                                         "PyIter_Send"};
    u32 present = exports_present(file, firsts, ARRAY_SIZE(firsts));
    return present == 7 ? 10 : present == 3 ? 9 : present == 1 ? 8 : 0;
}

/* Returns the minor version, or 0 for one that cannot be known. */
static unsigned find_version(struct elf_file *file, char *text, size_t size)
{
    struct export number = export_find(file, "Py_Version");
    if (!number.address) {
        unsigned minor = find_early_minor(file);
        if (minor)
            snprintf(text, size, "3.%u", minor);
        return minor;
    }
    u32 version = (u32)memory_word(elf_file_code(file), number.address);
    u8 major = version >> 24, minor = (u8)(version >> 16), level = version >> 4 & 15;
    int length = snprintf(text, size, "%u.%u.%u", major, minor, version >> 8 & 255);
    if (level != LEVEL_FINAL)
        snprintf(text + length, size - (size_t)length, "%s%u",
                 level == LEVEL_ALPHA      ? "a"
                 : level < LEVEL_CANDIDATE ? "b"
                                           : "rc",
                 version & 15);
    return major == 3 && level >= LEVEL_CANDIDATE ? minor : 0;
}

/* Replaces the offsets that the headers gave with the binary's own. */
static bool take_table(struct code_reader file, u64 table, const struct python_release *release,
                       struct python_offsets *offsets)
{
    u16 places[sizeof(*offsets) / sizeof(u16)], values[ARRAY_SIZE(places)];
    memcpy(places, &release->in_table, sizeof(places));
    memcpy(values, offsets, sizeof(values));
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        u64 value = places[i] ? memory_word(file, table + places[i]) : values[i];
        if (value > UINT16_MAX || !value != !values[i])
            return false;
        values[i] = (u16)value;
    }
    memcpy(offsets, values, sizeof(values));
    return true;
}

static bool find_layout(struct code_reader file, u64 runtime, unsigned minor,
                        struct python_layout *layout)
{
    struct table_header header = {0};
    if (minor >= FIRST_WITH_TABLE &&
        (!memory_read_all(file, runtime, &header, sizeof(header)) ||
         memcmp(header.cookie, TABLE_COOKIE, sizeof(header.cookie)) != 0))
        return false;
    const struct python_release *release = python_release_find(minor, header.is_free_threaded);
    if (!release)
        return false;
    *layout = release->layout;
    /* The table lacks some fields of frames and of code, so those two must be as in the headers. */
    return take_table(file, runtime, release, &layout->at) &&
           layout->at.frame_locals == release->layout.at.frame_locals &&
           layout->at.code_instructions == release->layout.at.code_instructions;
}

/* A fork of CPython, or a build that traces references, has objects of other sizes. */
static bool has_known_objects(struct elf_file *file, const struct python_code *python)
{
    const struct python_layout *layout = &python->setup.layout;
    struct code_reader bytes = elf_file_code(file);
    u64 frame_type = export_find(file, "PyFrame_Type").address;
    return memory_word(bytes, python->code_type.address + layout->type_basic_size) ==
               layout->code_basic_size &&
           memory_word(bytes, frame_type + layout->type_basic_size) == layout->frame_basic_size;
}

/* The size of an object's start that holds a word at each offset. */
#define SIZE_FOR(...) size_for((const u16[]){__VA_ARGS__}, ARRAY_SIZE(((u16[]){__VA_ARGS__})))

static u16 size_for(const u16 *offsets, size_t count)
{
    size_t last = 0;
    for (size_t i = 0; i < count; i++)
        last = MAX(last, offsets[i]);
    return (u16)MIN(ALIGN_UP(last + 1, sizeof(u64)), UINT16_MAX);
}

bool python_setup_measure(struct python_setup *setup)
{
    const struct python_layout *layout = &setup->layout;
    const struct python_offsets *at = &layout->at;
    setup->thread_size = SIZE_FOR(at->thread_next, at->thread_interpreter, at->thread_id,
                                  at->thread_frame, at->thread_base_frame, layout->thread_cframe);
    setup->frame_size = SIZE_FOR(
        at->frame_previous, at->frame_code, at->frame_place, at->frame_owner, at->frame_copy,
        layout->frame_is_entry, layout->frame_state, layout->frame_stack_top, layout->frame_return);
    setup->code_size = SIZE_FOR(at->object_type, at->object_size, at->code_name, at->code_file,
                                at->code_first_line, at->code_lines, layout->code_first_traceable);
    return SIZE_FOR(setup->thread_size, setup->frame_size, setup->code_size) < READING_OBJECT_SIZE;
}

static struct interpreter_code *detect(struct image *image)
{
    struct elf_file *file = image->file;
    struct export loop = export_find(file, LOOP);
    if (!loop.address)
        return NULL;
    struct python_code *python = xalloc(sizeof(*python));
    *python = (struct python_code){.code.interpreter = &interpreter_python,
                                   .runtime = export_find(file, "_PyRuntime"),
                                   .code_type = export_find(file, "PyCode_Type")};
    struct interpreter_code *code = &python->code;
    unsigned minor = find_version(file, code->version, sizeof(code->version));
    code->is_known =
        python->runtime.address && python->code_type.address &&
        find_layout(elf_file_code(file), python->runtime.address, minor, &python->setup.layout) &&
        has_known_objects(file, python) && python_setup_measure(&python->setup);
    if (code->is_known) {
        function_add_parts(image, loop.address, &code->loops);
        python_find_builtins(image, &python->setup.layout, code, &python->names);
    }
    return code;
}

static void destroy(struct interpreter_code *code)
{
    vec_deinit(&code->loops);
    vec_deinit(&code->builtins);
    pointer_calls_destroy(code->pointer_calls);
    arena_deinit(&((struct python_code *)code)->names);
    free(code);
}

static bool attach(const struct interpreter_code *code, u64 bias, struct code_reader memory,
                   void *own)
{
    const struct python_code *python = (const struct python_code *)code;
    struct python_setup *setup = own;
    u64 runtime = export_locate(python->runtime, bias, memory);
    *setup = python->setup;
    setup->interpreters = runtime + setup->layout.at.runtime_interpreters;
    setup->code_type = export_locate(python->code_type, bias, memory);
    return runtime && setup->code_type;
}

static void spell(UNUSED const struct interpreted_process *process,
                  UNUSED const struct read_function *function, struct function_texts texts,
                  buffer *name)
{
    buffer_text(name, texts.name);
}

/* Its other locks are made of semaphores. A free-threaded build with no GIL never waits so. */
static bool waits_for_lock(const struct read_stack *stack, const char *callee)
{
    return stack->state & PYTHON_HAS_STATE &&
           (strstr(callee, "pthread_cond_timedwait") || strstr(callee, "pthread_cond_wait") ||
            (strstr(callee, "pthread_mutex_lock") && !(stack->state & PYTHON_IS_FREE_THREADED)));
}

const struct interpreter interpreter_python = {
    .language = LANGUAGE_PYTHON,
    .symbol = LOOP,
    .versions = "3.8 to 3.15",
    .detect = detect,
    .destroy = destroy,
    .attach = attach,
    .reader = {python_seek, python_step, python_describe, python_locate},
    .spell = spell,
    .read_lines = python_read_lines,
    .waits_for_lock = waits_for_lock,
    .name_thread = python_name_thread,
};

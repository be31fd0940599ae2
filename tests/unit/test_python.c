/* CPython's reader over made-up memory, in the layouts of every version. */
#include "unit.h"

#include "runtime/interpreter/read.h"
#include "runtime/python/python.h"
#include "runtime/python/python_lines.h"
#include "runtime/python/python_reader.h"
#include "runtime/python/python_releases.h"

#define BASE UINT64_C(0x7f0000000000)
#define HEAP_SIZE (256 * KIB)
#define STACK_SIZE (64 * KIB)
#define STACKS 4
#define FIRST_STACK (STACKS - 1)
#define CODE_TYPE 0xc0de
#define INSTRUCTIONS 20
#define SLOTS 4

struct process {
    u8 bytes[HEAP_SIZE + STACKS * STACK_SIZE];
    u64 used, interpreter;
    struct python_setup setup;
    const struct python_layout *layout;
    const struct python_offsets *at;
    struct thread_reading reading;
    buffer said;
};

static size_t read_process(void *context, u64 address, u8 *bytes, size_t size)
{
    struct process *process = context;
    if (address - BASE > sizeof(process->bytes) - size)
        return 0;
    memcpy(bytes, process->bytes + (address - BASE), size);
    return size;
}

static void put_bytes(struct process *process, u64 address, u64 value, size_t size)
{
    memcpy(process->bytes + (address - BASE), &value, size);
}

static void put(struct process *process, u64 address, u64 value)
{
    put_bytes(process, address, value, sizeof(value));
}

static u64 get(struct process *process, u64 address)
{
    return load_u64(process->bytes + (address - BASE), false);
}

static u64 allocate(struct process *process, u64 size)
{
    process->used += size;
    return BASE + process->used - size;
}

static u64 pthread_of(int stack)
{
    return BASE + HEAP_SIZE + (u64)(stack + 1) * STACK_SIZE - 2304;
}

static u64 add_text(struct process *process, const char *text)
{
    u64 object = allocate(process, 128);
    put(process, object + process->at->text_length, strlen(text));
    put(process, object + process->at->text_state,
        (u64)(1 | 8 | 16) << process->layout->text_kind_shift);
    memcpy(process->bytes + (object - BASE) + process->at->text_ascii_data, text, strlen(text));
    return object;
}

static u64 add_code(struct process *process, const char *name)
{
    const struct python_layout *layout = process->layout;
    u64 code = allocate(process, 512);
    put(process, code + layout->at.object_type, CODE_TYPE);
    put(process, code + layout->at.object_size, INSTRUCTIONS);
    put(process, code + layout->at.code_name, add_text(process, name));
    put(process, code + layout->at.code_file, add_text(process, "file"));
    if (layout->code_stack)
        put_bytes(process, code + layout->code_stack, SLOTS, sizeof(u32));
    return code;
}

/* A thread that C has called `outer` in, which is calling `inner`. */
struct thread {
    u64 state, outer, inner, code;
};

static void fill_frame(struct process *process, u64 frame, u64 previous, u64 code)
{
    const struct python_layout *layout = process->layout;
    put(process, frame + layout->at.frame_previous, previous);
    put(process, frame + layout->at.frame_code, code);
    if (layout->frame_state)
        put_bytes(process, frame + layout->frame_state, layout->frame_state_running, 1);
    else
        put(process, frame + layout->at.frame_place, code + layout->at.code_instructions);
    if (layout->frame_return)
        put_bytes(process, frame + layout->frame_return, 4, sizeof(u16));
}

static struct thread add_thread(struct process *process, u64 id, const char *name)
{
    const struct python_layout *layout = process->layout;
    u64 size = layout->at.frame_locals + SLOTS * sizeof(u64);
    u64 entry = layout->minor >= 12 ? allocate(process, 128) : 0, cframe = allocate(process, 32);
    struct thread thread = {.state = allocate(process, 512), .outer = allocate(process, 1024)};
    thread.inner = thread.outer + size;
    thread.code = add_code(process, name);
    fill_frame(process, thread.outer, entry, add_code(process, "outer"));
    fill_frame(process, thread.inner, thread.outer, thread.code);
    if (entry)
        put_bytes(process, entry + layout->at.frame_owner, PYTHON_OWNED_BY_LOOP, 1);
    if (layout->frame_is_entry)
        put_bytes(process, thread.outer + layout->frame_is_entry, true, 1);
    put(process, cframe + layout->cframe_frame, thread.inner);
    if (layout->thread_root_cframe)
        put(process, thread.state + layout->thread_cframe, cframe);
    else
        put(process, thread.state + layout->at.thread_frame, thread.inner);
    u64 list = process->interpreter + layout->at.interpreter_threads;
    put(process, thread.state + layout->at.thread_id, id);
    put(process, thread.state + layout->at.thread_interpreter, process->interpreter);
    put(process, thread.state + layout->at.thread_next, get(process, list));
    put(process, list, thread.state);
    return thread;
}

static struct process *process_create(const struct python_release *release)
{
    struct process *process = xzalloc(1, sizeof(*process));
    process->setup =
        (struct python_setup){allocate(process, 128), CODE_TYPE, .layout = release->layout};
    assert_true(python_setup_measure(&process->setup));
    process->layout = &process->setup.layout;
    process->at = &process->layout->at;
    process->interpreter = allocate(process, 8 * KIB);
    put(process, process->setup.interpreters, process->interpreter);
    put(process, process->setup.interpreters + sizeof(u64), process->interpreter);
    for (int stack = 0; stack < FIRST_STACK; stack++) {
        put(process, pthread_of(stack) + 0x690, BASE + HEAP_SIZE + (u64)stack * STACK_SIZE);
        put(process, pthread_of(stack) + 0x698, STACK_SIZE);
    }
    return process;
}

/* The names from the leaf up, or "!" if the reading fails. The hint is the last reading's. */
static const char *read_thread(struct process *process, int stack)
{
    struct reader_setup setup = {0};
    memcpy(setup.own, &process->setup, sizeof(process->setup));
    process->reading.sp = pthread_of(stack) - 8 * KIB;
    process->reading.is_first_thread = stack == FIRST_STACK;
    interpreter_read(&interpreter_python, &setup, (struct code_reader){read_process, process},
                     &process->reading);
    struct read_items items = read_items_of(process->reading.bytes);
    process->said.count = 0;
    for (struct read_frame frame; read_items_next_frame(&items, &frame);) {
        read_items_put_text(&items, read_items_function(&items, frame.function).name,
                            &process->said);
        *vec_last(&process->said) = ' ';
    }
    return items.stack.outcome ? "!" : buffer_as_text(&process->said);
}

static void in_each_version(unsigned since, void (*check)(struct process *process))
{
    for (unsigned minor = since; python_release_find(minor, false); minor++) {
        for (int is_free = 0; is_free < 2 && python_release_find(minor, is_free); is_free++) {
            AUTO_FREE struct process *process = process_create(python_release_find(minor, is_free));
            check(process);
            buffer_deinit(&process->said);
        }
    }
}

#define VERSIONS_TEST(name, since)                                                                 \
    static void check_##name(struct process *process);                                             \
    TEST(name)                                                                                     \
    {                                                                                              \
        in_each_version(since, check_##name);                                                      \
    }                                                                                              \
    static void check_##name(struct process *process)

VERSIONS_TEST(each_thread_gets_its_own_frames_whatever_the_hint, 8)
{
    u64 main_id = allocate(process, 4 * KIB);
    put(process, process->setup.interpreters + process->layout->main_thread, main_id);
    add_thread(process, main_id, "main");
    add_thread(process, pthread_of(2), "high");
    add_thread(process, pthread_of(0), "low");
    static const char *const expected[STACKS] = {"low outer ", "", "high outer ", "main outer "};
    for (int before = 0; before < STACKS; before++) {
        for (int stack = 0; stack < STACKS; stack++) {
            read_thread(process, before);
            assert_string_equal(read_thread(process, stack), expected[stack]);
        }
    }
}

VERSIONS_TEST(a_state_that_has_changed_hands_is_not_taken, 8)
{
    struct thread thread = add_thread(process, pthread_of(0), "inner");
    assert_string_equal(read_thread(process, 0), "inner outer ");
    put(process, thread.state + process->at->thread_id, pthread_of(1));
    assert_string_equal(read_thread(process, 0), "");
}

VERSIONS_TEST(circles_are_damage, 8)
{
    struct thread thread = add_thread(process, pthread_of(0), "inner");
    put(process, thread.outer + process->at->frame_previous, thread.inner);
    assert_string_equal(read_thread(process, 0), "!");
    assert_int_equal(process->reading.stack.outcome, READ_DAMAGED);
    put(process, thread.state + process->at->thread_next, thread.state);
    assert_string_equal(read_thread(process, 1), "!");
    assert_in_range(process->reading.index, 0, 16);
}

VERSIONS_TEST(a_huge_name_or_a_wrong_type_is_damage, 8)
{
    struct thread thread = add_thread(process, pthread_of(0), "inner");
    u64 length = get(process, thread.code + process->at->code_name) + process->at->text_length;
    put(process, length, UINT64_MAX);
    assert_string_equal(read_thread(process, 0), "!");
    put(process, length, 2);
    assert_string_equal(read_thread(process, 0), "in outer ");
    put(process, thread.code + process->at->object_type, CODE_TYPE + 8);
    assert_string_equal(read_thread(process, 0), "!");
}

VERSIONS_TEST(only_an_exact_leaf_may_be_half_made, 11)
{
    struct thread thread = add_thread(process, pthread_of(0), "inner");
    put(process, thread.inner + process->at->frame_place, 0);
    assert_string_equal(read_thread(process, 0), "inner outer ");
    process->reading.is_moving = true;
    assert_string_equal(read_thread(process, 0), "!");
}

VERSIONS_TEST(a_generator_that_has_yielded_is_no_root, 8)
{
    struct thread thread = add_thread(process, pthread_of(0), "inner");
    process->reading.is_moving = true;
    put(process, thread.inner + process->at->frame_previous, 0);
    if (process->layout->frame_state)
        put_bytes(process, thread.inner + process->layout->frame_state, 0xff, 1);
    else
        put_bytes(process, thread.inner + process->at->frame_owner, 1, 1);
    if (process->layout->frame_is_entry)
        put_bytes(process, thread.inner + process->layout->frame_is_entry, true, 1);
    assert_string_equal(read_thread(process, 0), "!");
}

VERSIONS_TEST(a_caller_must_have_called_and_be_of_the_right_size, 11)
{
    const struct python_layout *layout = process->layout;
    struct thread thread = add_thread(process, pthread_of(0), "inner");
    u64 slots = get(process, thread.outer + layout->at.frame_code) + layout->code_stack;
    process->reading.is_moving = true;
    put_bytes(process, slots, SLOTS - 1, sizeof(u32));
    assert_string_equal(read_thread(process, 0), "!");
    put_bytes(process, slots, SLOTS, sizeof(u32));
    assert_string_equal(read_thread(process, 0), "inner outer ");
    if (layout->frame_return)
        put_bytes(process, thread.outer + layout->frame_return, 0, sizeof(u16));
    else
        put_bytes(process, thread.outer + layout->frame_stack_top, UINT32_MAX, sizeof(u32));
    assert_string_equal(read_thread(process, 0), "!");
}

static void assert_lines(unsigned minor, const char *bytes, size_t size, const char *expected)
{
    struct cursor table = cursor_over(bytes, size, false);
    line_rows rows = {0};
    AUTO_BUFFER said = {0};
    python_decode_lines(minor, &table, 10, &rows);
    vec_each (row, &rows)
        buffer_printf(&said, "%u:%u ", row->position, row->line);
    assert_string_equal(table.failed ? "!" : buffer_as_text(&said), expected);
    vec_deinit(&rows);
}

#define ASSERT_LINES(minor, bytes, expected) assert_lines(minor, bytes, sizeof(bytes) - 1, expected)

TEST(lines_step_both_ways_and_may_be_missing)
{
    ASSERT_LINES(9, "\x00\x01\x04\x7f\x00\x03\x06\xfe", "0:11 2:141 5:139 ");
    ASSERT_LINES(10, "\x02\x80\x00\x7f\x04\x03\x02\xff", "0:0 1:140 3:139 ");
    ASSERT_LINES(11, "\xf8\x81\x00\xd8\x04\x05\xe8\x48\x03\xf1\x03\x00\x01\x02",
                 "0:0 1:10 3:11 4:111 5:110 ");
    ASSERT_LINES(9, "\x02", "!");
    ASSERT_LINES(11, "\xe8\x48", "!");
}

RUN_TESTS(CASE(each_thread_gets_its_own_frames_whatever_the_hint),
          CASE(a_state_that_has_changed_hands_is_not_taken), CASE(circles_are_damage),
          CASE(a_huge_name_or_a_wrong_type_is_damage), CASE(only_an_exact_leaf_may_be_half_made),
          CASE(a_generator_that_has_yielded_is_no_root),
          CASE(a_caller_must_have_called_and_be_of_the_right_size),
          CASE(lines_step_both_ways_and_may_be_missing))

/* Ruby's reader over made-up memory, in the layouts of every version. */
#include "unit.h"

#include "runtime/interpreter/read.h"
#include "runtime/ruby/ruby.h"
#include "runtime/ruby/ruby_reader.h"

#define BASE UINT64_C(0x7f0000000000)
#define STACK_SIZE MIB
#define THREADS 3
#define CODE_WORDS 100
#define CALL_END 10
#define FRAMES_SIZE 1024

struct method {
    u64 entry, iseq, body, code, label;
};

/* In each, `outer` is calling `inner`. */
struct thread {
    u64 address, context, leaf;
    struct method outer, inner;
};

struct process {
    u8 bytes[64 * KIB];
    u64 used, ractor;
    size_t version;
    struct ruby_setup setup;
    struct thread threads[THREADS];
    struct thread_reading reading;
    buffer said;
};

static size_t read_process(void *context, u64 address, u8 *bytes, size_t size)
{
    struct process *process = context;
    if (size > sizeof(process->bytes) || address - BASE > sizeof(process->bytes) - size)
        return 0;
    memcpy(bytes, process->bytes + (address - BASE), size);
    return size;
}

static void put(struct process *process, u64 address, u64 value)
{
    memcpy(process->bytes + (address - BASE), &value, sizeof(value));
}

static u64 get(struct process *process, u64 address)
{
    return memory_word((struct code_reader){read_process, process}, address);
}

static u64 add_object(struct process *process, u64 first_word, u64 size)
{
    u64 object = BASE + process->used;
    process->used += ALIGN_UP(size, sizeof(u64));
    put(process, object, first_word);
    return object;
}

static u64 add_string(struct process *process, const char *text)
{
    u64 string = add_object(process, RUBY_STRING | RUBY_IS_HEAP_STRING, RUBY_OBJECT_SIZE),
        bytes = add_object(process, 0, strlen(text));
    memcpy(process->bytes + (bytes - BASE), text, strlen(text));
    put(process, string + RUBY_STRING_LENGTH, strlen(text));
    put(process, string + RUBY_STRING_BYTES, bytes);
    return string;
}

static struct method add_method(struct process *process, const char *name)
{
    struct method method = {.entry = add_object(process, RUBY_METHOD, RUBY_OBJECT_SIZE)};
    u64 definition = add_object(process, RUBY_DEFINED_IN_RUBY, RUBY_OBJECT_SIZE);
    method.iseq = add_object(process, RUBY_ISEQ, RUBY_OBJECT_SIZE);
    method.body = add_object(process, (u64)CODE_WORDS << 32, 256);
    method.code = add_object(process, 0, CODE_WORDS * sizeof(u64));
    method.label = add_string(process, name);
    put(process, method.entry + RUBY_METHOD_DEFINITION, definition);
    put(process, method.entry + RUBY_METHOD_CALLED_ID, (u64)name[0] << 12);
    put(process, definition + RUBY_DEFINITION_ISEQ, method.iseq);
    put(process, method.iseq + RUBY_ISEQ_BODY, method.body);
    put(process, method.body + RUBY_BODY_CODE, method.code);
    put(process, method.body + RUBY_BODY_LABEL, method.label);
    put(process, method.body + RUBY_BODY_PATH, add_string(process, "file"));
    return method;
}

static void add_call(struct process *process, struct method caller, struct method callee)
{
    u64 call = add_object(process, 1, RUBY_OBJECT_SIZE),
        cache =
            add_object(process, RUBY_INTERNAL(process->setup.layout.cache_kind), RUBY_OBJECT_SIZE);
    put(process, caller.code + (CALL_END - 1) * sizeof(u64), call);
    put(process, call + RUBY_CALL_CACHE, cache);
    put(process, cache + RUBY_CACHE_METHOD, callee.entry);
}

static void fill_frame(struct process *process, u64 frame, struct method method)
{
    u64 ep = add_object(process, method.entry, sizeof(struct ruby_environment)) +
             offsetof(struct ruby_environment, flags);
    put(process, ep, RUBY_SORT_METHOD | RUBY_IS_OUTERMOST);
    put(process, frame + RUBY_FRAME_PC, method.code + CALL_END * sizeof(u64));
    put(process, frame + RUBY_FRAME_ISEQ, method.iseq);
    put(process, frame + RUBY_FRAME_ENVIRONMENT, ep);
}

static u64 stack_top(int thread)
{
    return 2 * BASE + (u64)thread * STACK_SIZE;
}

static void set_native_id(struct process *process, u64 thread, u64 id)
{
    const struct ruby_layout *layout = &process->setup.layout;
    u64 native = layout->thread_native ? get(process, thread + layout->thread_native) : thread;
    put(process, native + layout->native_id, id);
}

static struct thread add_thread(struct process *process, int number, u64 next)
{
    const struct ruby_layout *layout = &process->setup.layout;
    struct thread thread = {.address = add_object(process, next, 512)};
    u64 frames = add_object(process, 0, FRAMES_SIZE);
    thread.context = add_object(process, frames, 512);
    thread.leaf = frames + FRAMES_SIZE - 2 * (u64)layout->frame_size;
    thread.outer = add_method(process, "outer");
    thread.inner = add_method(process, (char[]){(char)('a' + number), 0});
    add_call(process, thread.outer, thread.inner);
    fill_frame(process, thread.leaf, thread.inner);
    fill_frame(process, thread.leaf + layout->frame_size, thread.outer);
    put(process, thread.address + RUBY_THREAD_VM, process->setup.vm);
    put(process, thread.address + layout->thread_context, thread.context);
    if (layout->thread_native)
        put(process, thread.address + layout->thread_native, add_object(process, 0, 64));
    set_native_id(process, thread.address, stack_top(number));
    put(process, thread.context + RUBY_CONTEXT_STACK_WORDS, FRAMES_SIZE / sizeof(u64));
    put(process, thread.context + RUBY_CONTEXT_FRAME, thread.leaf);
    put(process, thread.context + layout->context_thread, thread.address);
    put(process, thread.context + layout->context_machine + RUBY_MACHINE_START, stack_top(number));
    put(process, thread.context + layout->context_machine + RUBY_MACHINE_SIZE, STACK_SIZE);
    return thread;
}

/* Frees the last, and makes one of the next version. */
static struct process *next_process(struct process *last)
{
    static const unsigned versions[][2] = {{3, 0}, {3, 1}, {3, 2}, {3, 3}, {3, 4}, {4, 0}};
    size_t version = last ? last->version + 1 : 0;
    if (last)
        buffer_deinit(&last->said);
    free(last);
    if (version == ARRAY_SIZE(versions))
        return NULL;
    struct process *process = xzalloc(1, sizeof(*process));
    process->version = version;
    process->setup = (struct ruby_setup){
        *ruby_layout_find(versions[version][0], versions[version][1]), .ractor_link = 64,
        .ractor_threads = 32, .thread_unblock = 256, .vm = add_object(process, 0, 64)};
    u64 vm = process->setup.vm, ractor = add_object(process, 0, 128), next = ractor + 32;
    for (int i = THREADS; i--; next = process->threads[i].address)
        process->threads[i] = add_thread(process, i, next);
    put(process, vm + RUBY_VM_RACTORS, ractor + 64);
    put(process, ractor + 64, vm + RUBY_VM_RACTORS);
    put(process, ractor + 32, next);
    process->ractor = ractor;
    return process;
}

/* The names from the leaf up, or "!" for a failure. */
static const char *read_thread(struct process *process, int thread)
{
    struct reader_setup setup = {0};
    memcpy(setup.own, &process->setup, sizeof(process->setup));
    process->reading.sp = stack_top(thread) - 64 * KIB;
    interpreter_read(&interpreter_ruby, &setup, (struct code_reader){read_process, process},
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

/* As another native thread, which starts from the same hint. */
static const char *read_other_thread(struct process *process, int thread)
{
    process->reading.stack.thread[1] = stack_top(thread);
    return read_thread(process, thread);
}

static void move_stack(struct process *process, int thread, u64 start)
{
    put(process, process->threads[thread].context + process->setup.layout.context_machine, start);
}

TEST(each_thread_gets_its_own_frames_whatever_the_hint)
{
    for (struct process *process = NULL; (process = next_process(process));) {
        assert_string_equal(read_other_thread(process, 2), "c outer ");
        assert_string_equal(read_other_thread(process, 0), "a outer ");
        assert_string_equal(read_other_thread(process, 1), "b outer ");
        assert_string_equal(read_other_thread(process, THREADS), "");
        process->reading.stack.thread[0] = 8;
        assert_string_equal(read_thread(process, 1), "b outer ");
    }
}

TEST(a_thread_is_followed_to_another_fiber_but_not_to_another_native_thread)
{
    for (struct process *process = NULL; (process = next_process(process));) {
        assert_string_equal(read_thread(process, 1), "b outer ");
        move_stack(process, 1, stack_top(9));
        assert_string_equal(read_thread(process, 1), "b outer ");
        set_native_id(process, process->threads[1].address, stack_top(9));
        assert_string_equal(read_thread(process, 1), "");
    }
}

TEST(a_thread_that_has_ended_is_not_taken)
{
    for (struct process *process = NULL; (process = next_process(process));) {
        assert_string_equal(read_thread(process, 1), "b outer ");
        move_stack(process, 1, 0);
        assert_string_equal(read_thread(process, 1), "");
    }
}

TEST(circles_are_damage)
{
    for (struct process *process = NULL; (process = next_process(process));) {
        put(process, process->ractor + 64, process->ractor + 64);
        assert_string_equal(read_thread(process, THREADS), "!");
        put(process, process->threads[1].address, process->threads[0].address);
        assert_string_equal(read_thread(process, 2), "!");
    }
}

TEST(a_huge_name_or_a_wrong_type_is_damage)
{
    for (struct process *process = NULL; (process = next_process(process));) {
        put(process, process->threads[0].outer.label + RUBY_STRING_LENGTH, UINT64_MAX);
        assert_string_equal(read_other_thread(process, 0), "!");
        put(process, process->threads[1].outer.iseq, RUBY_STRING);
        assert_string_equal(read_other_thread(process, 1), "!");
        put(process, process->threads[2].context + RUBY_CONTEXT_STACK_WORDS, BIT(40));
        assert_string_equal(read_other_thread(process, 2), "!");
    }
}

TEST(only_an_exact_leaf_may_be_half_made)
{
    for (struct process *process = NULL; (process = next_process(process));) {
        put(process, process->threads[0].leaf + RUBY_FRAME_ENVIRONMENT, 0);
        assert_string_equal(read_thread(process, 0), "outer ");
        process->reading.is_moving = true;
        assert_string_equal(read_thread(process, 0), "!");
    }
}

TEST(a_moving_callee_must_be_the_one_that_is_called)
{
    for (struct process *process = NULL; (process = next_process(process));) {
        struct thread *threads = process->threads;
        u64 caller = threads[1].leaf + process->setup.layout.frame_size;
        process->reading.is_moving = true;
        assert_string_equal(read_other_thread(process, 0), "a outer ");
        fill_frame(process, threads[0].leaf, threads[1].inner);
        assert_string_equal(read_other_thread(process, 0), "!");
        process->setup.missing_serial = ruby_serial((u64)'b' << 12);
        assert_string_equal(read_other_thread(process, 0), "b outer ");
        put(process, caller + RUBY_FRAME_PC, threads[1].outer.code + 20 * sizeof(u64));
        assert_string_equal(read_other_thread(process, 1), "!");
        put(process,
            get(process, threads[2].inner.entry + RUBY_METHOD_DEFINITION) + RUBY_DEFINITION_ISEQ,
            threads[0].inner.iseq);
        assert_string_equal(read_other_thread(process, 2), "!");
    }
}

static const char *read_lines(struct process *process, struct method method)
{
    struct interpreted_process running = {NULL, &process->setup, {read_process, process}};
    struct read_function function = {
        .size = CODE_WORDS, .address = method.body, .detail = method.code};
    line_rows rows = {0};
    bool is_read = interpreter_ruby.read_lines(&running, &function,
                                               (struct function_texts){.file = "file"}, &rows);
    process->said.count = 0;
    vec_each (row, &rows)
        buffer_printf(&process->said, "%u:%u ", row->position, row->line);
    vec_deinit(&rows);
    return is_read ? buffer_as_text(&process->said) : "!";
}

TEST(lines_come_from_counts_and_then_bits_while_the_function_lasts)
{
    for (struct process *process = NULL; (process = next_process(process));) {
        struct method method = process->threads[0].inner;
        u64 size = process->setup.layout.line_size, entries = add_object(process, 7, 3 * size),
            index = add_object(process, 0, 128),
            table = method.body + process->setup.layout.body_lines;
        put(process, entries + size, (u32)-1);
        put(process, entries + 2 * size, 9);
        for (u64 word = 0; word < 54; word++) {
            u64 at = index + word / 9 * sizeof(u64);
            put(process, at, get(process, at) | (u64)(word < 10 ? 1 : 2) << word % 9 * 7);
        }
        put(process, index + 64, BIT(6));
        put(process, table, entries);
        put(process, table + 16, 3);
        put(process, table + 24, index);
        assert_string_equal(read_lines(process, method), "1:7 11:0 61:9 ");
        put(process, table + 16, 2);
        assert_string_equal(read_lines(process, method), "!");
        put(process, table + 16, UINT32_MAX);
        assert_string_equal(read_lines(process, method), "!");
        put(process, table + 16, 3);
        put(process, method.body + RUBY_BODY_PATH, add_string(process, "next"));
        assert_string_equal(read_lines(process, method), "!");
        put(process, method.body + RUBY_BODY_PATH, add_string(process, "file"));
        put(process, method.body + RUBY_BODY_FIRST_LINE, 5);
        assert_string_equal(read_lines(process, method), "!");
        put(process, method.body + RUBY_BODY_FIRST_LINE, 0);
        put(process, method.body + RUBY_BODY_CODE, process->threads[1].inner.code);
        assert_string_equal(read_lines(process, method), "!");
    }
}

static void assert_spelled(const char *label, const char *scope, u8 flags, const char *expected)
{
    AUTO_BUFFER name = {0};
    interpreter_ruby.spell(NULL, &(struct read_function){.flags = flags},
                           (struct function_texts){label, scope, ""}, &name);
    assert_string_equal(buffer_as_text(&name), expected);
}

TEST(only_methods_of_named_classes_are_qualified)
{
    assert_spelled("block (2 levels) in in", "A::B", RUBY_IS_SINGLETON,
                   "block (2 levels) in A::B.in");
    assert_spelled("<", "A", 0, "A#<");
    assert_spelled("<<", "A", 0, "A#<<");
    assert_spelled("block in <class:A>", "A", 0, "block in <class:A>");
    assert_spelled("run", "#<Module:0x10>::A", 0, "run");
}

RUN_TESTS(CASE(each_thread_gets_its_own_frames_whatever_the_hint),
          CASE(a_thread_is_followed_to_another_fiber_but_not_to_another_native_thread),
          CASE(a_thread_that_has_ended_is_not_taken), CASE(circles_are_damage),
          CASE(a_huge_name_or_a_wrong_type_is_damage), CASE(only_an_exact_leaf_may_be_half_made),
          CASE(a_moving_callee_must_be_the_one_that_is_called),
          CASE(lines_come_from_counts_and_then_bits_while_the_function_lasts),
          CASE(only_methods_of_named_classes_are_qualified))

#include "base/text.h"
#include "runtime/interpreter/read.h"
#include "runtime/php/php.h"
#include "runtime/php/php_reader.h"
#include "unit.h"

#define BASE (1 * MIB)
#define HANDLER (4 * MIB)
#define OPS 4
#define PLAIN_OP 1
#define GENERATOR (PHP_CALL_TOP | PHP_CALL_GENERATOR)
#define DELEGATES 4

/* A process's memory. Each function has OPS ops, on the lines that follow its first. */
struct fake {
    u8 bytes[64 * KIB];
    u64 used;
    struct reader_setup setup;
    struct php_setup php;
    struct thread_reading reading;
    buffer said;
};

static size_t read_fake(void *context, u64 address, u8 *bytes, size_t size)
{
    const struct fake *fake = context;
    if (address - BASE > sizeof(fake->bytes) - size)
        return 0;
    memcpy(bytes, fake->bytes + address - BASE, size);
    return size;
}

static u64 get(struct fake *fake, u64 address)
{
    return memory_word((struct code_reader){read_fake, fake}, address);
}

static void put(struct fake *fake, u64 address, u64 value, size_t size)
{
    memcpy(fake->bytes + address - BASE, &value, size);
}

static u64 allocate(struct fake *fake, size_t size)
{
    fake->used += size;
    return BASE + fake->used - size;
}

static int set_up(void **state)
{
    struct fake *fake = *state = xzalloc(1, sizeof(*fake));
    fake->php = (struct php_setup){.globals = allocate(fake, KIB),
                                   .code_start = HANDLER,
                                   .code_end = HANDLER + KIB,
                                   .op_place = PHP_OP_IN_REGISTER,
                                   .layout = *php_layout_find(802)};
    fake->reading.is_first_thread = true;
    return 0;
}

static int tear_down(void **state)
{
    buffer_deinit(&((struct fake *)*state)->said);
    free(*state);
    return 0;
}

static u64 add_string(struct fake *fake, const char *text)
{
    u64 string = allocate(fake, 64);
    put(fake, string + PHP_STRING_TYPE, PHP_TYPE_STRING, 4);
    put(fake, string + PHP_STRING_LENGTH, strlen(text), 8);
    memcpy(fake->bytes + string - BASE + PHP_STRING_TEXT, text, strlen(text));
    return string;
}

/* Its op 1 has `code`. */
static u64 add_function(struct fake *fake, const char *name, u32 line, u8 code)
{
    const struct php_layout *layout = &fake->php.layout;
    u64 function = allocate(fake, 256), ops = allocate(fake, (u64)OPS * PHP_OP_SIZE);
    put(fake, function + PHP_FUNCTION_TYPE, PHP_USER_FUNCTION, 1);
    put(fake, function + PHP_FUNCTION_NAME, name ? add_string(fake, name) : 0, 8);
    put(fake, function + layout->file, add_string(fake, "a.php"), 8);
    put(fake, function + layout->first_line, line, 4);
    put(fake, function + layout->ops, ops, 8);
    put(fake, function + layout->op_count, OPS, 4);
    for (u64 i = 0; i < OPS; i++) {
        put(fake, ops + i * PHP_OP_SIZE + PHP_OP_HANDLER, HANDLER, 8);
        put(fake, ops + i * PHP_OP_SIZE + PHP_OP_LINE, line + i, 4);
        put(fake, ops + i * PHP_OP_SIZE + PHP_OP_CODE, i == 1 ? code : PLAIN_OP, 1);
    }
    return function;
}

static u64 function_of(struct fake *fake, u64 frame)
{
    return get(fake, frame + PHP_FRAME_FUNCTION);
}

static u64 op_of(struct fake *fake, u64 frame, u64 index)
{
    return get(fake, function_of(fake, frame) + fake->php.layout.ops) + index * PHP_OP_SIZE;
}

/* It has saved its op 1, and becomes the innermost. */
static u64 push(struct fake *fake, u64 function, u32 info)
{
    u64 frame = allocate(fake, PHP_FRAME_SIZE),
        current = fake->php.globals + fake->php.layout.frame;
    put(fake, frame + PHP_FRAME_FUNCTION, function, 8);
    put(fake, frame + PHP_FRAME_OP, op_of(fake, frame, 1), 8);
    put(fake, frame + PHP_FRAME_INFO, info, 4);
    put(fake, frame + PHP_FRAME_CALLER, get(fake, current), 8);
    put(fake, current, frame, 8);
    return frame;
}

static u64 push_main(struct fake *fake)
{
    return push(fake, add_function(fake, NULL, 10, PHP_DO_UCALL), PHP_CALL_TOP);
}

static u64 push_leaf(struct fake *fake)
{
    return push(fake, add_function(fake, "leaf", 20, PLAIN_OP), 0);
}

/* Such as "leaf:21 {main}:11| ", where the bar follows an entry. */
static const char *read_back(struct fake *fake)
{
    memcpy(fake->setup.own, &fake->php, sizeof(fake->php));
    interpreter_read(&interpreter_php, &fake->setup, (struct code_reader){read_fake, fake},
                     &fake->reading);
    struct read_items items = read_items_of(fake->reading.bytes);
    if (items.stack.outcome)
        return items.stack.outcome == READ_DAMAGED ? "damaged" : "unreadable";
    fake->said.count = 0;
    for (struct read_frame frame; read_items_next_frame(&items, &frame);) {
        struct read_function function = read_items_function(&items, frame.function);
        AUTO_BUFFER name = {0};
        read_items_put_text(&items, function.name, &name);
        interpreter_php.spell(NULL, &function, (struct function_texts){(char *)name.items, "", ""},
                              &fake->said);
        buffer_printf(&fake->said, ":%u%s ", frame.position, frame.flags ? "|" : "");
    }
    return buffer_as_text(&fake->said);
}

#define FAKE_TEST(name)                                                                            \
    static void name##_in(struct fake *fake);                                                      \
    static void name(void **state)                                                                 \
    {                                                                                              \
        name##_in(*state);                                                                         \
    }                                                                                              \
    static void name##_in(struct fake *fake)
#define FAKE_CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
#define assert_reads(text) assert_string_equal(read_back(fake), text)

FAKE_TEST(the_leafs_line_is_the_registers_or_none_that_may_be_old)
{
    push_main(fake);
    u64 leaf = push_leaf(fake);
    fake->reading.global_register = op_of(fake, leaf, 3);
    assert_reads("leaf:23 {main}:11| ");
    fake->reading.global_register = op_of(fake, leaf, OPS);
    assert_reads("leaf:21 {main}:11| ");
    fake->reading.is_moving = true;
    assert_reads("leaf:0 {main}:11| ");
    fake->php.op_place = PHP_OP_IN_FRAME;
    assert_reads("leaf:21 {main}:11| ");
    fake->php.op_place = PHP_OP_HIDDEN;
    fake->reading.global_register = op_of(fake, leaf, 3);
    assert_reads("leaf:0 {main}:11| ");
}

FAKE_TEST(a_leaf_that_the_jit_may_be_running_has_no_line)
{
    push_main(fake);
    u64 leaf = push_leaf(fake);
    fake->reading.global_register = op_of(fake, leaf, 3);
    put(fake, op_of(fake, leaf, 0) + PHP_OP_HANDLER, 2 * HANDLER, 8);
    assert_reads("leaf:0 {main}:11| ");
    put(fake, op_of(fake, leaf, 0) + PHP_OP_HANDLER, HANDLER, 8);
    put(fake, function_of(fake, leaf) + fake->php.layout.reserved + 8, BASE, 8);
    assert_reads("leaf:0 {main}:11| ");
}

FAKE_TEST(a_freed_leaf_is_passed_over)
{
    push_main(fake);
    put(fake, function_of(fake, push_leaf(fake)), 0x7f0012345680, 8);
    assert_reads("{main}:11| ");
}

FAKE_TEST(a_circle_is_damage)
{
    u64 root = push_main(fake);
    put(fake, root + PHP_FRAME_CALLER, push_leaf(fake), 8);
    assert_reads("damaged");
}

FAKE_TEST(so_is_a_name_that_is_huge_or_no_string)
{
    push_main(fake);
    u64 name = get(fake, function_of(fake, push_leaf(fake)) + PHP_FUNCTION_NAME);
    put(fake, name + PHP_STRING_LENGTH, UINT64_MAX, 8);
    assert_reads("damaged");
    put(fake, name + PHP_STRING_LENGTH, 4, 8);
    put(fake, name + PHP_STRING_TYPE, 0, 4);
    assert_reads("damaged");
}

FAKE_TEST(a_moving_caller_must_be_in_a_call_of_its_own)
{
    u64 root = push_main(fake), leaf = push_leaf(fake);
    fake->reading.is_moving = true;
    put(fake, root + PHP_FRAME_OP, op_of(fake, root, 2), 8);
    assert_reads("damaged");
    put(fake, root + PHP_FRAME_OP, op_of(fake, leaf, 1), 8);
    assert_reads("damaged");
}

FAKE_TEST(a_moving_callee_must_lie_beyond_its_caller)
{
    u64 root = push_main(fake);
    push_leaf(fake);
    fake->reading.is_moving = true;
    assert_reads("leaf:0 {main}:11| ");
    put(fake, function_of(fake, root) + fake->php.layout.temporary_count, 100, 4);
    assert_reads("damaged");
}

FAKE_TEST(so_must_one_that_native_code_or_a_generator_has_called)
{
    u64 root = push(fake, add_function(fake, NULL, 10, PLAIN_OP), PHP_CALL_TOP);
    u64 leaf = push(fake, add_function(fake, "leaf", 20, PLAIN_OP), PHP_CALL_TOP);
    u64 slots = function_of(fake, root) + fake->php.layout.temporary_count;
    fake->reading.is_moving = true;
    assert_reads("leaf:0| {main}:11| ");
    put(fake, slots, 100, 4);
    assert_reads("damaged");

    allocate(fake, 4 * KIB);
    put(fake, fake->php.globals + fake->php.layout.frame, root, 8);
    u64 generator = push(fake, add_function(fake, "inner", 30, PHP_DO_UCALL), GENERATOR);
    put(fake, leaf + PHP_FRAME_INFO, 0, 4);
    put(fake, leaf + PHP_FRAME_CALLER, generator, 8);
    put(fake, fake->php.globals + fake->php.layout.frame, leaf, 8);
    assert_reads("damaged");
    put(fake, slots, 0, 4);
    assert_reads("leaf:0 inner:31| {main}:11| ");
}

FAKE_TEST(no_call_resumes_a_moving_generator)
{
    u64 root = push_main(fake);
    push(fake, add_function(fake, "inner", 30, PLAIN_OP), GENERATOR);
    assert_reads("inner:31| {main}:11| ");
    fake->reading.is_moving = true;
    assert_reads("damaged");
    put(fake, root + PHP_FRAME_OP, op_of(fake, root, 2), 8);
    assert_reads("inner:0| {main}:12| ");
}

FAKE_TEST(a_moving_callee_must_return_to_its_calls_slot)
{
    u64 root = push_main(fake), leaf = push_leaf(fake), call = op_of(fake, root, 1);
    fake->reading.is_moving = true;
    put(fake, leaf + PHP_FRAME_RESULT, root + PHP_FRAME_SIZE, 8);
    assert_reads("damaged");
    put(fake, call + PHP_OP_RESULT_TYPE, 4, 1);
    put(fake, call + PHP_OP_RESULT, PHP_FRAME_SIZE + PHP_SLOT_SIZE, 4);
    assert_reads("damaged");
    put(fake, call + PHP_OP_RESULT, PHP_FRAME_SIZE, 4);
    assert_reads("leaf:0 {main}:11| ");
    put(fake, leaf + PHP_FRAME_RESULT, 0, 8);
    assert_reads("damaged");
}

FAKE_TEST(a_moving_callee_must_be_of_its_calls_kind)
{
    u64 root = push_main(fake), leaf = push_leaf(fake), code = op_of(fake, root, 1) + PHP_OP_CODE;
    fake->reading.is_moving = true;
    put(fake, code, PHP_DO_ICALL, 1);
    assert_reads("damaged");
    put(fake, function_of(fake, leaf) + PHP_FUNCTION_TYPE, PHP_INTERNAL_FUNCTION, 1);
    put(fake, leaf + PHP_FRAME_RESULT, BASE, 8); /* the VM sets none for a builtin */
    assert_reads("leaf:0 {main}:11| ");
    put(fake, code, PHP_INCLUDE_OR_EVAL, 1);
    assert_reads("damaged");
}

FAKE_TEST(a_moving_frame_that_is_overwritten_is_damage)
{
    u64 root = push_main(fake), leaf = push_leaf(fake);
    fake->reading.is_moving = true;
    put(fake, leaf + PHP_FRAME_INFO, PHP_CALL_HAS_THIS, 4);
    assert_reads("leaf:0 {main}:11| ");
    put(fake, leaf + PHP_FRAME_INFO, PHP_CALL_TOP | 0x4110, 4);
    assert_reads("damaged");
    put(fake, leaf + PHP_FRAME_INFO, 0, 4);
    put(fake, root + PHP_FRAME_FUNCTION, 0, 8);
    assert_reads("damaged");
}

FAKE_TEST(a_call_that_is_being_set_up_is_no_stack)
{
    push_leaf(fake);
    fake->reading.is_moving = true;
    assert_reads("damaged");
}

/* a waits for b, b for c and c for the one that runs. Gives them in that order. */
static void push_delegation(struct fake *fake, u64 generators[static DELEGATES])
{
    const struct php_layout *layout = &fake->php.layout;
    const char *names[DELEGATES] = {"a", "b", "c", "running"};
    u64 root = push(fake, add_function(fake, NULL, 10, PLAIN_OP), PHP_CALL_TOP), frame = 0;
    for (u32 i = 0; i < DELEGATES; i++) {
        generators[i] = allocate(fake, 512);
        if (i)
            put(fake, generators[i - 1] + layout->generator_inner, generators[i], 8);
        frame = push(fake, add_function(fake, names[i], 20, PHP_YIELD_FROM), GENERATOR);
        put(fake, frame + PHP_FRAME_OP, op_of(fake, frame, 2), 8);
        put(fake, generators[i] + layout->generator_frame, frame, 8);
    }
    u64 placeholder = generators[0] + layout->generator_placeholder;
    put(fake, placeholder + PHP_FRAME_THIS, generators[0], 8);
    put(fake, placeholder + PHP_FRAME_CALLER, root, 8);
    put(fake, frame + PHP_FRAME_CALLER, placeholder, 8);
}

FAKE_TEST(waiting_generators_come_from_the_inside_out)
{
    u64 generators[DELEGATES];
    push_delegation(fake, generators);
    assert_reads("running:22| c:21 b:21 a:21 {main}:11| ");
    put(fake, generators[3] + fake->php.layout.generator_inner, generators[0], 8);
    assert_reads("damaged");
}

FAKE_TEST(moving_ones_must_lead_to_the_one_that_runs)
{
    const struct php_layout *layout = &fake->php.layout;
    u64 generators[DELEGATES];
    push_delegation(fake, generators);
    fake->reading.is_moving = true;
    assert_reads("running:0| c:21 b:21 a:21 {main}:11| ");
    put(fake, generators[1] + layout->generator_inner, 0, 8);
    assert_reads("damaged");
    put(fake, generators[1] + layout->generator_inner, generators[2], 8);
    put(fake, generators[1] + layout->generator_frame, 0, 8);
    assert_reads("damaged");
}

FAKE_TEST(only_the_thread_that_runs_php_has_its_frames)
{
    push_main(fake);
    fake->reading.is_first_thread = false;
    assert_reads("");
    fake->php.is_embedded = true;
    put(fake, fake->php.globals + fake->php.layout.bailout, 64 * MIB, 8);
    fake->reading.sp = 64 * MIB - KIB;
    assert_reads("{main}:11| ");
    fake->reading.sp = 56 * MIB;
    assert_reads("");
    fake->reading.sp = 72 * MIB;
    assert_reads("");
    fake->reading.is_first_thread = true;
    assert_reads("");
}

RUN_TESTS(FAKE_CASE(the_leafs_line_is_the_registers_or_none_that_may_be_old),
          FAKE_CASE(a_leaf_that_the_jit_may_be_running_has_no_line),
          FAKE_CASE(a_freed_leaf_is_passed_over), FAKE_CASE(a_circle_is_damage),
          FAKE_CASE(so_is_a_name_that_is_huge_or_no_string),
          FAKE_CASE(a_moving_caller_must_be_in_a_call_of_its_own),
          FAKE_CASE(a_moving_callee_must_lie_beyond_its_caller),
          FAKE_CASE(so_must_one_that_native_code_or_a_generator_has_called),
          FAKE_CASE(no_call_resumes_a_moving_generator),
          FAKE_CASE(a_moving_callee_must_return_to_its_calls_slot),
          FAKE_CASE(a_moving_callee_must_be_of_its_calls_kind),
          FAKE_CASE(a_moving_frame_that_is_overwritten_is_damage),
          FAKE_CASE(a_call_that_is_being_set_up_is_no_stack),
          FAKE_CASE(waiting_generators_come_from_the_inside_out),
          FAKE_CASE(moving_ones_must_lead_to_the_one_that_runs),
          FAKE_CASE(only_the_thread_that_runs_php_has_its_frames))

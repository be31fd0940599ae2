/* Frames of code that has no CFI, found by reading the code. */
#include "arch/frame_trace.h"
#include "base/cursor.h"
#include "unit.h"

#define X86_RDX 1
#define X86_RBX 3

static size_t read_code(void *context, u64 address, u8 *bytes, size_t size)
{
    struct cursor rest = cursor_from(*(struct cursor *)context, address);
    size = MIN(size, cursor_left(&rest));
    memcpy(bytes, rest.at, size);
    return size;
}

static struct frame_query query_at(struct cursor *code, size_t size, u64 pc)
{
    return (struct frame_query){
        .code = {read_code, code}, .pc = pc, .end = size, .budget = 100, .through_calls = true};
}

static struct frame_layout layout_at(const struct arch *arch, const void *code, size_t size, u64 pc)
{
    struct cursor cursor = cursor_over(code, size, false);
    struct frame_layout layout = {0};
    struct frame_query query = query_at(&cursor, size, pc);
    assert_int_equal(frame_trace_run(arch, &query, &layout), FRAME_FOUND);
    assert_int_equal(layout.cfa_register, arch->sp);
    return layout;
}

TEST(x86_frame_at_each_instruction)
{
    /* push rbx; sub rsp, 32; nop; add rsp, 32; pop rbx; ret */
    static const u8 code[] = {0x53, 0x48, 0x83, 0xec, 32, 0x90, 0x48, 0x83, 0xc4, 32, 0x5b, 0xc3};
    static const struct {
        u64 pc;
        i32 cfa, rbx;
    } places[] = {{0, 8, 0}, {1, 16, -16}, {5, 48, -16}, {10, 16, -16}, {11, 8, 0}};
    array_each (place, places) {
        struct frame_layout layout = layout_at(&arch_x86_64, code, sizeof(code), place->pc);
        assert_int_equal(layout.cfa_offset, place->cfa);
        assert_int_equal(layout.saved_at[X86_RBX], place->rbx);
        assert_int_equal(layout.saved_at[arch_x86_64.return_address], -8);
    }
}

TEST(x86_jump_through_a_register_leads_nowhere)
{
    /* ret; then the function: jz 1f; jmp rbx; 1: pop rbx; ret */
    static const u8 code[] = {0xc3, 0x74, 2, 0xff, 0xe3, 0x5b, 0xc3};
    assert_int_equal(layout_at(&arch_x86_64, code, sizeof(code), 1).cfa_offset, 16);
}

TEST(x86_stack_pointer_is_loaded_from_the_frame_alone)
{
    /* mov rsp, [rsp + 24]; pop rbx; ret */
    static const u8 aligned[] = {0x48, 0x8b, 0x64, 0x24, 24, 0x5b, 0xc3};
    struct frame_layout layout = layout_at(&arch_x86_64, aligned, sizeof(aligned), 0);
    assert_true(layout.loads_base);
    assert_int_equal(layout.base_slot, 24);
    assert_int_equal(layout.cfa_offset, 16);
    assert_int_equal(layout.saved_at[X86_RBX], -16);
    /* mov rsp, [rdi + 24]; ret */
    static const u8 switches[] = {0x48, 0x8b, 0x67, 24, 0xc3};
    struct cursor cursor = cursor_over(switches, sizeof(switches), false);
    struct frame_query query = query_at(&cursor, sizeof(switches), 0);
    assert_int_equal(frame_trace_run(&arch_x86_64, &query, &layout), FRAME_NEVER_LEFT);
}

TEST(x86_return_address_in_a_register)
{
    /* syscall; push rdx; ret */
    static const u8 code[] = {0x0f, 0x05, 0x52, 0xc3};
    struct frame_layout layout = layout_at(&arch_x86_64, code, sizeof(code), 2);
    assert_int_equal(layout.cfa_offset, 0);
    assert_int_equal(layout.return_register, X86_RDX + 1);
}

TEST(arm64_function_that_never_returns_is_read_from_its_start)
{
    /* stp x29, x30, [sp, -48]!; str x19, [sp, 16]; blr x0; bl . */
    static const u32 code[] = {0xa9bd7bfd, 0xf9000bf3, 0xd63f0000, 0x94000000};
    struct cursor cursor = cursor_over(code, sizeof(code), false);
    struct frame_query query = query_at(&cursor, sizeof(code), 12);
    struct frame_layout layout;
    assert_int_equal(frame_trace_run(&arch_arm64, &query, &layout), FRAME_NEVER_LEFT);
    query.goal = query.pc;
    query.pc = 0;
    assert_int_equal(frame_trace_run(&arch_arm64, &query, &layout), FRAME_FOUND);
    assert_int_equal(layout.cfa_offset, 48);
    assert_int_equal(layout.saved_at[arch_arm64.return_address], -40);
    assert_int_equal(layout.saved_at[19], -32);
}

TEST(arm64_link_register_is_saved_only_in_the_body)
{
    /* stp x29, x30, [sp, -32]!; nop; ldp x29, x30, [sp], 32; ret */
    static const u32 code[] = {0xa9be7bfd, 0xd503201f, 0xa8c27bfd, 0xd65f03c0};
    for (u64 pc = 0; pc < sizeof(code); pc += 4) {
        struct frame_layout layout = layout_at(&arch_arm64, code, sizeof(code), pc);
        bool in_body = pc == 4 || pc == 8;
        assert_int_equal(layout.cfa_offset, in_body ? 32 : 0);
        assert_int_equal(layout.saved_at[arch_arm64.return_address], in_body ? -24 : 0);
    }
}

RUN_TESTS(CASE(x86_frame_at_each_instruction), CASE(x86_return_address_in_a_register),
          CASE(arm64_function_that_never_returns_is_read_from_its_start),
          CASE(x86_jump_through_a_register_leads_nowhere),
          CASE(x86_stack_pointer_is_loaded_from_the_frame_alone),
          CASE(arm64_link_register_is_saved_only_in_the_body))

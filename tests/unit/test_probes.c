#include <elf.h>

#include "base/text.h"
#include "capture/probes/named/spec.h"
#include "capture/probes/operands.h"
#include "unit.h"

static bool find_total(UNUSED void *context, const char *name, u64 *distance)
{
    *distance = 0x100;
    return text_equal(name, "total");
}

/* `sites` are the operands at each, and end with NULL. It checks the last. */
static void assert_fetched(u16 machine, const char *const *sites, const char *expected)
{
    struct probe_event event = {0};
    string_vec dropped = {0};
    for (; *sites; sites++) {
        vec_push(&event.sites, (struct probe_site){0});
        operands_translate(&(struct operand_setting){machine, find_total, NULL}, *sites,
                           vec_last(&event.sites));
    }
    probe_event_align(&event, &dropped);
    AUTO_FREE char *text = probe_site_spell(vec_last(&event.sites), "f");
    assert_string_equal(text + strlen("f:0x0"), expected);
    probe_event_deinit(&event);
    string_vec_deinit(&dropped);
}

#define SITES(...) ((const char *const[]){__VA_ARGS__, NULL})

TEST(x86_operands)
{
    assert_fetched(EM_X86_64, SITES("-4@%edi 1@%sil 2@%r10w 1@%al 8@%r8 %rbp"),
                   " arg1=%di:s32 arg2=%si:u8 arg3=%r10:u16 arg4=%ax:u8 arg5=%r8:u64 arg6=%bp:u64");
    assert_fetched(EM_X86_64, SITES("8@-16(%rbp) -2@(%rax) -4@$-5 8f@%rbx"),
                   " arg1=-16(%bp):u64 arg2=+0(%ax):s16 arg3=\\-5:s32 arg4=%bx:x64");
    assert_fetched(EM_X86_64, SITES("4@total(%rip) 4@8+total(%rip) 4@total-8(%rip)"),
                   " arg1=@+0x100:u32 arg2=@+0x108:u32 arg3=@+0xf8:u32");
    assert_fetched(
        EM_X86_64,
        SITES(
            "1@%ah 8@(%rax,%rbx,8) 8@%xmm0 4@other(%rip) 8@%fs:8 16@%rax 4@8(%rip) 4@ 4@%ecx 4@("),
        " arg9=%cx:u32");
}

TEST(arm64_operands)
{
    assert_fetched(EM_AARCH64, SITES("-4@x0 4@w30 8@[sp, 16] 1@[x1] -2@[x29, #-8] -4@5 8@xzr"),
                   " arg1=%x0:s32 arg2=%x30:u32 arg3=+16(%sp):u64 arg4=+0(%x1):u8 arg5=-8(%x29):s16"
                   " arg6=\\5:s32 arg7=\\0:u64");
    assert_fetched(EM_AARCH64, SITES("8@[x0, x1] 8@[x0, #:lo12:total] 8@d0 8@x31 8@x2"),
                   " arg5=%x2:u64");
}

TEST(the_sites_of_a_marker_get_the_same_values)
{
    assert_fetched(EM_X86_64, SITES("8@%rax", "-4@$0"), " arg1=\\0:u64");
    assert_fetched(EM_X86_64, SITES("-4@$0", "8@%rax"), " arg1=%ax:u64");
    assert_fetched(EM_X86_64, SITES("8@%rax 4@%ebx", "4@%eax 4@%ecx 4@%edx"), " arg2=%cx:u32");
    assert_fetched(EM_X86_64, SITES("8@%xmm0", "8@%rax"), "");
}

TEST(a_probe_is_taken_apart)
{
    struct probe_spec spec;
    assert_succeeds(probe_spec_parse(&spec, "group:name=ns::f@a.cc:12 x  y=%di"));
    assert_string_equal(spec.group, "group");
    assert_string_equal(spec.event, "name");
    assert_string_equal(spec.function, "ns::f");
    assert_string_equal(spec.file, "a.cc");
    assert_int_equal(spec.line, 12);
    assert_int_equal(spec.values.count, 2);
    probe_spec_deinit(&spec);
    assert_succeeds(probe_spec_parse(&spec, "%libc:setjmp"));
    assert_string_equal(spec.marker, "sdt_libc:setjmp");
    probe_spec_deinit(&spec);
    static const char *const faults[] = {"", "f+", "f+1%return", "f%back", "a.c:0", "=f", "@a.c"};
    array_each (text, faults) {
        assert_fails(probe_spec_parse(&spec, *text), "bad probe");
        probe_spec_deinit(&spec);
    }
}

TEST(filters_of_names)
{
    bool is_valid;
    assert_true(name_filter_accepts("a* & !*z | b", "b", &is_valid) && is_valid);
    assert_false(name_filter_accepts("a* & !(*z | ab)", "ab", NULL));
    static const char *const faults[] = {"", "a &", "(a", "a)", "a b"};
    array_each (text, faults) {
        name_filter_accepts(*text, "a", &is_valid);
        assert_false(is_valid);
    }
}

RUN_TESTS(CASE(x86_operands), CASE(arm64_operands), CASE(the_sites_of_a_marker_get_the_same_values),
          CASE(a_probe_is_taken_apart), CASE(filters_of_names))

/* Instruction boundaries and jump targets agree with objdump's, over all of libc's text. */
#include <stdio.h>

#include "arch/listing.h"
#include "base/file.h"
#include "binary/elf/elf_file.h"
#include "unit.h"

static void compare_with_objdump(const char *objdump, const char *path)
{
    struct elf_file *file = elf_file_open(file_open_confined(ROOT_OWN, path), path);
    if (!file || access(objdump, X_OK) != 0) {
        elf_file_close(file);
        print_message("%s or %s is not installed\n", objdump, path);
        skip();
        return;
    }
    struct elf_section text = elf_file_section(file, ".text");
    const u8 *code = elf_section_data(text)->d_buf;
    struct disassembler *disassembler = disassembler_create(file->arch, false);
    AUTO_FREE char *command = xasprintf("%s -dz -j .text --no-show-raw-insn %s", objdump, path);
    FILE *theirs = popen(command, "r");
    u64 at = 0, count = 0, unknown = 0;
    for (char line[1024], *end; fgets(line, sizeof(line), theirs);) {
        u64 address = strtoull(line, &end, 16);
        if (end == line || end[0] != ':' || end[1] != '\t')
            continue;
        assert_int_equal(address, text.header.sh_addr + at);
        struct listed_instruction ours;
        disassembler->list(disassembler, code + at, text.header.sh_size - at, address, &ours);
        if (ours.instruction.target)
            assert_holds(line, strrchr(ours.text, ' ') + 1);
        if (ours.instruction.flow == FLOW_BRANCH && *ours.text == 'j')
            assert_memory_equal(end + 2, ours.text, strcspn(ours.text, " ") + 1);
        at += ours.instruction.size;
        count++;
        unknown += *ours.text == '.';
    }
    assert_int_equal(pclose(theirs), 0);
    assert_int_equal(at, text.header.sh_size);
    assert_in_range(unknown, 0, count / 500); /* Capstone 4 knows neither SVE nor MTE */
    disassembler->destroy(disassembler);
    elf_file_close(file);
}

TEST(x86_64_libc)
{
    compare_with_objdump("/usr/bin/x86_64-linux-gnu-objdump", "/lib/x86_64-linux-gnu/libc.so.6");
}

TEST(arm64_libc)
{
    compare_with_objdump("/usr/bin/aarch64-linux-gnu-objdump",
                         "/usr/aarch64-linux-gnu/lib/libc.so.6");
}

TEST(arm64_atomics)
{
    static const struct {
        u32 word;
        const char *text;
    } cases[] = {{0xb8e00020, "ldaddal w0, w0, [x1]"},
                 {0xc8e0fc41, "casal x0, x1, [x2]"},
                 {0xb8608020, "swpl"}};
    struct disassembler *disassembler = arm64_disassembler_create(false);
    array_each (row, cases) {
        struct listed_instruction listed;
        disassembler->list(disassembler, (const u8 *)&row->word, sizeof(row->word), 0, &listed);
        assert_holds(listed.text, row->text);
    }
    disassembler->destroy(disassembler);
}

TEST(x86_64_is_spelt_as_assemblers_do)
{
    static const char *const cases[][2] = {{"\x48\x63\x08", "movslq (%rax), %rcx"},
                                           {"\x0f\xb6\xc9", "movzbl %cl, %ecx"},
                                           {"\xf2\x0f\x10\x43\x40", "movsd  0x40(%rbx), %xmm0"},
                                           {"\xff\x50\x08", "call   *0x8(%rax)"},
                                           {"\x48\x98", "cltq"},
                                           {"\xdb\x28", "fldt   (%rax)"},
                                           {"\xde\xe9", "fsubrp %st0, %st1"},
                                           {"\xf0\xff\x08", "lock decl (%rax)"}};
    struct disassembler *disassembler = x86_64_disassembler_create(false);
    array_each (row, cases) {
        struct listed_instruction listed;
        disassembler->list(disassembler, (const u8 *)(*row)[0], strlen((*row)[0]), 0, &listed);
        assert_string_equal(listed.text, (*row)[1]);
    }
    disassembler->destroy(disassembler);
}

RUN_TESTS(CASE(x86_64_libc), CASE(arm64_libc), CASE(arm64_atomics),
          CASE(x86_64_is_spelt_as_assemblers_do))

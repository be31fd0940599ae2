#include "analysis/code/objdump.h"

#include <elf.h>
#include <errno.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"

static void put_elf(buffer *bytes, const struct annotation *annotation, const struct arch *arch)
{
    static const char names[] = "\0.text\0.shstrtab";
    u64 size = annotation->symbol.size, start = sizeof(Elf64_Ehdr) + 3 * sizeof(Elf64_Shdr);
    const Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_EXEC,
        .e_machine = arch->elf_machine,
        .e_version = EV_CURRENT,
        .e_shoff = sizeof(header),
        .e_ehsize = sizeof(header),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = 3,
        .e_shstrndx = 2};
    const Elf64_Shdr sections[] = {
        {0},
        {1, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, annotation->instructions.items[0].address,
         start, size, 0, 0, 1, 0},
        {sizeof("\0.text"), SHT_STRTAB, 0, 0, start + size, sizeof(names), 0, 0, 1, 0},
    };
    buffer_put(bytes, &header, sizeof(header));
    buffer_put(bytes, sections, sizeof(sections));
    buffer_put(bytes, annotation->code, size);
    buffer_put(bytes, names, sizeof(names));
}

/* "  401136:\tmov    %rdi,%rax". Returns whether it was such a line. */
static bool take_line(struct annotation *annotation, char *line)
{
    char *text;
    u64 address = strtoull(line, &text, 16);
    size_t count = vec_count_up_to(&annotation->instructions, address, address);
    if (*text != ':' || !count || annotation->instructions.items[count - 1].address != address)
        return false;
    text += 1 + strspn(text + 1, " \t");
    for (char *tab = text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    char *made_up_name = strstr(text, " <.text");
    annotation->instructions.items[count - 1].text = strpool_add_n(
        &annotation->strings, text, made_up_name ? (size_t)(made_up_name - text) : strlen(text));
    return true;
}

struct error *objdump_retext(struct annotation *annotation, const struct arch *arch,
                             const char *command)
{
    AUTO_BUFFER image = {0}, output = {0};
    AUTO_CLOSE int fd = file_create_temporary();
    put_elf(&image, annotation, arch);
    if (fd < 0 || !file_write_all(fd, image.items, image.count))
        return error_new("cannot write a temporary file: %s", strerror(errno));
    AUTO_FREE char *line = xasprintf("%s -d -z --no-show-raw-insn /proc/%d/fd/%d 2>&1 </dev/null",
                                     command, getpid(), fd);
    FILE *program = popen(line, "re");
    bool succeeded = program && file_read_rest(fileno(program), &output), took_any = false;
    succeeded &= program && pclose(program) == 0;
    char *rest = buffer_as_text(&output);
    AUTO_FREE char *first =
        xstrndup(rest + strspn(rest, "\n"), strcspn(rest + strspn(rest, "\n"), "\n"));
    for (char *text; succeeded && (text = text_next_line(&rest));)
        took_any |= take_line(annotation, text);
    return took_any ? NULL
                    : error_remedy(error_new("'%s' gave no instructions: %s", command, first),
                                   "Leave out --objdump to use ferv's own disassembler.");
}

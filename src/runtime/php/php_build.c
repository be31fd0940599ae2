#include "runtime/php/php_build.h"

#include <ctype.h>

#include "base/text.h"
#include "runtime/interpreter/exports.h"

#define BLOCK (256 * KIB)
#define LONGEST_MARK 64
#define API_DIGITS 8
#define SHORT_FUNCTION 128

/* Such as "8.2.7" or "8.5.0RC1". */
static void parse_version(const char *text, struct php_build *build)
{
    size_t length = strnlen(text, sizeof(build->text));
    if (length < strlen("8.2.7") || !isdigit((u8)text[0]) || text[1] != '.' ||
        !isdigit((u8)text[2]) || text[3] != '.')
        return;
    for (size_t i = 0; i < MIN(length, sizeof(build->text) - 1) && isgraph((u8)text[i]); i++)
        build->text[i] = text[i];
    build->version = (u32)(text[0] - '0') * 100 + (u32)(text[2] - '0');
}

/* Such as "20220829,NTS" or "20220829,TS,debug". */
static void parse_build_id(const char *text, struct php_build *build)
{
    const char *rest = text + API_DIGITS;
    if (strspn(text, "0123456789") != API_DIGITS ||
        !(text_starts(rest, ",NTS") || text_starts(rest, ",TS")))
        return;
    build->api = (u32)strtoul(text, NULL, 10);
    build->is_threaded = text_starts(rest, ",TS");
    build->is_debug = text_starts(strchr(rest, 'S'), "S,debug");
}

/* What follows the next `mark` that starts before `end`, or NULL. */
static const char *after(const char *from, const char *end, const char *mark)
{
    size_t length = strlen(mark);
    const char *found =
        from < end ? memmem(from, (size_t)(end - from) + length - 1, mark, length) : NULL;
    return found ? found + length : NULL;
}

static void scan(const char *block, const char *end, struct php_build *build)
{
    for (const char *at = block; !build->version && (at = after(at, end, "X-Powered-By: PHP/"));)
        parse_version(at, build);
    for (const char *at = block; !build->api && (at = after(at, end, "API"));)
        parse_build_id(at, build);
}

/* Before 8.3 no symbol gives the version, but a header of every response has it. */
bool php_build_read(struct elf_file *file, struct php_build *build)
{
    *build = (struct php_build){0};
    GElf_Shdr constants = elf_file_section(file, ".rodata").header;
    struct code_reader reader = elf_file_code(file);
    AUTO_FREE char *block = xalloc(BLOCK + LONGEST_MARK + 1);
    for (u64 at = 0; at < constants.sh_size && !(build->version && build->api); at += BLOCK) {
        size_t size =
            reader.read(reader.context, constants.sh_addr + at, (u8 *)block, BLOCK + LONGEST_MARK);
        if (!size)
            break;
        memset(block + size, 0, BLOCK + LONGEST_MARK + 1 - size);
        scan(block, block + MIN(size, BLOCK), build);
    }
    return build->api;
}

/* The small number that `mov $N, %eax` or `mov w0, #N` loads, or 0. */
static u32 loaded_constant(const u8 *code, size_t size, bool is_arm)
{
    u32 word;
    if (size != (is_arm ? 4 : 5) || (!is_arm && code[0] != 0xb8))
        return 0;
    memcpy(&word, code + size - sizeof(word), sizeof(word));
    if (!is_arm)
        return word;
    return (word & 0xffe0001f) == 0x52800000 ? word >> 5 & 0xffff : 0;
}

u32 php_build_vm(const struct elf_file *file)
{
    struct export kind = export_find(file, "zend_vm_kind");
    Elf_Data *data =
        kind.size ? elf_file_data_at(file, kind.address, MIN(kind.size, SHORT_FUNCTION), ELF_T_BYTE)
                  : NULL;
    const u8 *code = data ? data->d_buf : NULL;
    struct instruction step;
    u32 vm = 0;
    for (size_t at = 0; code && !vm && at < data->d_size &&
                        file->arch->decode(code + at, data->d_size - at, kind.address + at, &step);
         at += step.size)
        vm = loaded_constant(code + at, step.size, file->header.e_machine == EM_AARCH64);
    return vm;
}

/*
 *   x86-64            ARM64           fetched as
 *   -4@%edi           -4@x0           %di:s32      %x0:s32
 *   8@-16(%rbp)       8@[sp, 16]      -16(%bp):u64 +16(%sp):u64
 *   -4@$5             -4@5            \5:s32
 *   4@total+8(%rip)                   @+DISTANCE:u32
 *
 * The kernel cannot add two registers, or read a vector register or a thread's own variable.
 */
#include "capture/probes/operands.h"

#include <elf.h>
#include <inttypes.h>

#include "base/text.h"

#define X86_REGISTERS 16
#define ARM_REGISTERS 31

/* Any name of the register's low part: for di that is rdi, edi, di or dil. */
static bool names_x86_register(const char *text, const char *own)
{
    if (*own == 'r')
        return text_starts(text, own) && strlen(text) <= strlen(own) + 1 &&
               strchr("dwbl", text[strlen(own)]);
    if (text_equal(text + (*text == 'r' || *text == 'e'), own))
        return true;
    size_t stem = own[1] == 'x' ? 1 : 2;
    return strncmp(text, own, stem) == 0 && text_equal(text + stem, "l");
}

static const char *x86_register(const char *text)
{
    for (u64 number = 0; *text == '%' && number < X86_REGISTERS; number++)
        if (names_x86_register(text + 1, probe_register_name(EM_X86_64, number)))
            return probe_register_name(EM_X86_64, number);
    return NULL;
}

static const char *arm_register(const char *text)
{
    u64 number;
    if (text_equal(text, "sp"))
        return "sp";
    return (*text == 'x' || *text == 'w') && text_to_u64(text + 1, &number) &&
                   number < ARM_REGISTERS
               ? probe_register_name(EM_AARCH64, number)
               : NULL;
}

static bool to_signed(const char *text, i64 *number)
{
    u64 size;
    if (!text_to_u64(text + (*text == '-' || *text == '+'), &size))
        return false;
    *number = (i64)(*text == '-' ? -size : size);
    return true;
}

static char *fetch_constant(const char *text)
{
    i64 number;
    return to_signed(text, &number) ? xasprintf("\\%" PRId64, number) : NULL;
}

static char *fetch_memory(const char *base, const char *displacement)
{
    i64 number = 0;
    return base && (!*displacement || to_signed(displacement, &number))
               ? xasprintf("%+" PRId64 "(%%%s)", number, base)
               : NULL;
}

/* "total", "total+8", "total-8" or "8+total" */
static char *fetch_variable(const struct operand_setting *setting, const char *text)
{
    u64 distance = 0, part;
    unsigned variables = 0;
    for (size_t length; *text; text += length) {
        length = 1 + strcspn(text + 1, "+-");
        AUTO_FREE char *term = xstrndup(text, length);
        i64 number;
        if (to_signed(term, &number))
            distance += (u64)number;
        else if (!variables++ &&
                 setting->find_variable(setting->context, term + (*term == '+'), &part))
            distance += part;
        else
            return NULL;
    }
    return variables ? xasprintf("@+0x%" PRIx64, distance) : NULL;
}

static char *fetch_x86(const struct operand_setting *setting, char *text)
{
    char *base = strchr(text, '(');
    if (*text == '$')
        return fetch_constant(text + 1);
    if (*text == '%')
        return x86_register(text) ? xasprintf("%%%s", x86_register(text)) : NULL;
    if (!base)
        return fetch_variable(setting, text);
    if (!text_ends(base, ")"))
        return NULL;
    *base++ = '\0';
    base[strlen(base) - 1] = '\0';
    return text_equal(base, "%rip") ? fetch_variable(setting, text)
                                    : fetch_memory(x86_register(base), text);
}

static char *fetch_arm(char *text)
{
    if (text_equal(text, "xzr") || text_equal(text, "wzr"))
        return fetch_constant("0");
    if (arm_register(text))
        return xasprintf("%%%s", arm_register(text));
    if (*text != '[' || !text_ends(text, "]"))
        return fetch_constant(text + (*text == '#'));
    text[strlen(text) - 1] = '\0';
    char *rest = strchrnul(text, ',');
    if (*rest)
        *rest++ = '\0';
    return fetch_memory(arm_register(text + 1), rest + strspn(rest, " #"));
}

/* The size comes first: negative if it is signed, and with an f for the bits of a float. */
static struct probe_value translate(const struct operand_setting *setting, char *text)
{
    char *end;
    long size = strtol(text, &end, 10);
    bool is_float = text_starts(end, "f@"), has_size = end != text && end[is_float] == '@';
    size = has_size ? size : (long)sizeof(u64);
    text = has_size ? end + is_float + 1 : text;
    if (!size || size < -8 || size > 8 || (labs(size) & (labs(size) - 1)))
        return (struct probe_value){0};
    return (struct probe_value){.fetch = setting->elf_machine == EM_X86_64
                                             ? fetch_x86(setting, text)
                                         : setting->elf_machine == EM_AARCH64 ? fetch_arm(text)
                                                                              : NULL,
                                .type = xasprintf("%c%ld",
                                                  is_float   ? 'x'
                                                  : size < 0 ? 's'
                                                             : 'u',
                                                  8 * labs(size))};
}

/* A space in brackets is part of it. */
static size_t operand_length(const char *text)
{
    size_t length = 0;
    for (int depth = 0; text[length] && (depth || text[length] != ' '); length++)
        depth += !!strchr("[(", text[length]) - !!strchr("])", text[length]);
    return length;
}

void operands_translate(const struct operand_setting *setting, const char *operands,
                        struct probe_site *site)
{
    while (*(operands += strspn(operands, " "))) {
        AUTO_FREE char *operand = xstrndup(operands, operand_length(operands));
        operands += strlen(operand);
        struct probe_value value = translate(setting, operand);
        value.name = xasprintf("arg%zu", site->values.count + 1);
        vec_push(&site->values, value);
    }
}

#include "view/records/sample_words.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"

#define FIRST_VECTOR 32 /* each takes two bits */
#define ARM64_NUMBERED 30

struct short_text register_name(const char *arch, unsigned number)
{
    static const char *const x86[] = {"AX", "BX",    "CX",  "DX",  "SI",  "DI",  "BP",  "SP",
                                      "IP", "FLAGS", "CS",  "SS",  "DS",  "ES",  "FS",  "GS",
                                      "R8", "R9",    "R10", "R11", "R12", "R13", "R14", "R15"};
    static const char *const arm64[] = {"lr", "sp", "pc"};
    bool is_x86 = arch && (text_equal(arch, "x86_64") || text_ends(arch, "86"));
    bool is_arm64 = arch && (text_equal(arch, "aarch64") || text_equal(arch, "arm64"));
    struct short_text name = {"unknown"};
    if (is_x86 && number < ARRAY_SIZE(x86))
        snprintf(name.text, sizeof(name.text), "%s", x86[number]);
    else if (is_x86 && number >= FIRST_VECTOR)
        snprintf(name.text, sizeof(name.text), "XMM%u", (number - FIRST_VECTOR) / 2);
    else if (is_arm64 && number < ARM64_NUMBERED)
        snprintf(name.text, sizeof(name.text), "x%u", number);
    else if (is_arm64 && number - ARM64_NUMBERED < ARRAY_SIZE(arm64))
        snprintf(name.text, sizeof(name.text), "%s", arm64[number - ARM64_NUMBERED]);
    return name;
}

struct short_text page_size_name(u64 bytes)
{
    struct short_text name = {"N/A"};
    const char *unit = "BKMG";
    for (; bytes >= KIB && unit[1]; unit++)
        bytes /= KIB;
    if (bytes)
        snprintf(name.text, sizeof(name.text), "%" PRIu64 "%c", bytes, *unit);
    return name;
}

const char *branch_type_name(unsigned type)
{
    static const char *const names[] = {"",         "COND", "UNCOND",  "IND",    "CALL",
                                        "IND_CALL", "RET",  "SYSCALL", "SYSRET", "COND_CALL",
                                        "COND_RET", "ERET", "IRQ",     "SERROR", "NO_TX"};
    return type < ARRAY_SIZE(names) ? names[type] : "";
}

void date_put(buffer *line, u64 date, bool to_the_nanosecond)
{
    time_t seconds = (time_t)(date / SECOND);
    struct tm parts;
    char text[64];
    if (localtime_r(&seconds, &parts) && strftime(text, sizeof(text), "%F %T.", &parts))
        buffer_text(line, text);
    buffer_number(line, date % SECOND / (to_the_nanosecond ? 1 : MICROSECOND), 10,
                  to_the_nanosecond ? 9 : 6, '0');
}

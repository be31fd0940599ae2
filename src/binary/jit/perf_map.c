/* /tmp/perf-PID.map: a line for each function, "START SIZE NAME", the numbers in hex. */
#include <ctype.h>

#include "binary/jit/jit.h"

static bool take_hex(char **text, u64 *number)
{
    if (!isxdigit((u8) * *text))
        return false;
    *number = strtoull(*text, text, 16);
    size_t blanks = strspn(*text, " \t");
    *text += blanks;
    return blanks != 0;
}

static bool parse_line(char *line, struct symbol *symbol)
{
    line[strcspn(line, "\r")] = '\0';
    line += strspn(line, " \t");
    bool has_numbers = take_hex(&line, &symbol->start) && take_hex(&line, &symbol->size);
    symbol->name = line;
    return has_numbers && symbol->size <= UINT32_MAX;
}

size_t perf_map_parse(struct name_table *table, char *text, size_t size,
                      const struct jit_files *files)
{
    size_t bad = 0;
    u32 order = 0;
    for (char *line = text, *end; line < text + size; line = end + 1) {
        end = memchr(line, '\n', (size_t)(text + size - line));
        end = end ? end : text + size;
        *end = '\0';
        u64 time = growth_time_at(&files->growth, (u64)(line - text));
        struct symbol symbol = {.time = MAX(time, files->forked_at),
                                .order = order++,
                                .is_doubtful = !files->growth.count};
        if (!parse_line(line, &symbol))
            bad += end - line > 1 && end < text + size; /* the last may still be being written */
        else if (*symbol.name)
            name_table_add_symbol(table, symbol);
    }
    return bad;
}

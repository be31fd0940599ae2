#include "binary/script_text.h"

#include "base/text.h"

#define LONGEST_WHOLE 200
#define LINES_AROUND 2
#define TAB_WIDTH 4

void text_lines_split(text_lines *lines, struct strpool *strings, const buffer *bytes)
{
    AUTO_BUFFER text = {0};
    size_t column = 0;
    vec_each (byte, bytes) {
        size_t width = *byte == '\t' ? TAB_WIDTH - column % TAB_WIDTH : *byte != '\r';
        buffer_fill(&text, *byte == '\t' || !*byte ? ' ' : *byte, width);
        column = *byte == '\n' ? 0 : column + width;
    }
    char *rest = buffer_as_text(&text);
    for (const char *line; (line = text_next_line(&rest));) {
        struct text_line next = {lines->count + 1, strpool_add(strings, line)};
        vec_push(lines, next);
    }
}

const char *text_line(const text_lines *lines, u32 number)
{
    size_t count = vec_count_up_to(lines, key, number);
    return count && lines->items[count - 1].key == number ? lines->items[count - 1].text : NULL;
}

bool script_is_top_level(const char *name)
{
    static const char *const names[] = {"<module>", "{main}", "<main>", "<top (required)>",
                                        JAVASCRIPT_TOP_LEVEL};
    array_each (each, names)
        if (text_equal(name, *each))
            return true;
    return false;
}

static size_t indent_of(const char *line)
{
    return strspn(line, " ");
}

/* No interpreter's frame says where its function ends, but its indentation does. */
static u32 find_end(const text_lines *lines, u32 first, u32 last)
{
    const char *head = text_line(lines, first), *line;
    for (u32 number = last + 1;
         head && number - first < LONGEST_WHOLE && (line = text_line(lines, number)); number++) {
        const char *words = line + indent_of(line);
        if (*words && indent_of(line) <= indent_of(head))
            return indent_of(line) == indent_of(head) && (*words == '}' || text_equal(words, "end"))
                       ? number
                       : last;
        last = *words ? number : last;
    }
    return last;
}

static void add_range(u32_vec *chosen, u32 *next, u32 first, u32 last)
{
    for (*next = MAX(*next, first); *next <= last; ++*next)
        vec_push(chosen, *next);
}

void script_choose_lines(const text_lines *lines, const char *name, u32 first_line,
                         const u32_vec *sampled, u32_vec *chosen)
{
    u32 next = 1, last = MAX(first_line, sampled->count ? *vec_last(sampled) : 0);
    u32 first = script_is_top_level(name) ? 0 : first_line;
    if (sampled->count && sampled->items[0] < first)
        first = 0;
    if (first && last - first < LONGEST_WHOLE) {
        add_range(chosen, &next, first, find_end(lines, first, last));
        return;
    }
    add_range(chosen, &next, first, first);
    vec_each (line, sampled)
        add_range(chosen, &next, *line - MIN(*line, LINES_AROUND), *line + LINES_AROUND);
}

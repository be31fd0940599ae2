#include "view/names.h"

#include "base/printable.h"
#include "base/text.h"

#define INLINED " (inlined)"

/* Empties each outermost pair of these brackets, but for one that opens a name or a part of it. */
static char *empty_brackets(const char *name, char open, char close)
{
    buffer text = {0};
    unsigned depth = 0;
    for (const char *at = name; *at; at++) {
        bool is_operator =
            at - name >= 8 && memmem(at - MIN(at - name, 9), MIN(at - name, 9), "operator", 8);
        bool opens =
            *at == open && !is_operator && (depth || (at > name && !strchr(":. ", at[-1])));
        depth -= depth && *at == close && !is_operator && at[-1] != '-';
        if (!depth)
            buffer_u8(&text, (u8)*at);
        depth += opens;
    }
    return buffer_as_text(&text);
}

size_t brief_name_put(buffer *line, const char *name, size_t width)
{
    AUTO_FREE char *shorter = empty_brackets(name, '<', '>');
    AUTO_FREE char *shortest = empty_brackets(shorter, '(', ')');
    const char *brief = printable_width(name) <= width      ? name
                        : printable_width(shorter) <= width ? shorter
                                                            : shortest;
    char *mark = strstr(shortest, " [clone");
    if (mark && printable_width(brief) > width)
        *mark = '\0';
    if (printable_width(brief) <= width)
        return printable_put_short(line, brief, width);
    size_t kept = brief[0] == '[' && brief[1] && text_starts(brief + 2, "] ") ? strlen("[k] ") : 0;
    buffer_put(line, brief, kept);
    for (brief += kept; kept + printable_width(brief) > width && strstr(brief, "::");)
        brief = strstr(brief, "::") + strlen("::");
    return kept + printable_put_short(line, brief, width - MIN(width, kept));
}

size_t function_name_put(buffer *line, const struct function *function, size_t width)
{
    size_t used = printable_put_short(line, function->name, width);
    if (function->key.kind != FUNCTION_INLINED)
        return used;
    buffer_text(line, INLINED);
    return used + strlen(INLINED);
}

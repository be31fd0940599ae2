#include "view/names.h"

#include <ctype.h>

#include "base/printable.h"
#include "base/text.h"
#include "binary/aliases.h"

#define INLINED " (inlined)"
#define SCOPE_MARK "::"

/* The length of the text at `at` if its brackets are not brackets, as in "operator<<" and "->". */
static size_t sign_length(const char *name, const char *at)
{
    static const char *const signs[] = {"<=>", "<<=", ">>=", "->*", "<<", ">>",
                                        "<=",  ">=",  "->",  "()",  "<",  ">"};
    if (text_starts(at, "->"))
        return strlen("->");
    if (!text_starts(at, "operator") || (at > name && (isalnum((u8)at[-1]) || at[-1] == '_')))
        return 0;
    array_each (sign, signs)
        if (text_starts(at + strlen("operator"), *sign))
            return strlen("operator") + strlen(*sign);
    return 0;
}

/* Among template arguments, "(N)<(1)" and "(N)<<(1)" open nothing. A ">" would be in parentheses.
 */
static bool is_comparison(const char *at)
{
    return *at == '<' && (at[-1] == ')' || (at[-1] == '<' && at[-2] == ')')) &&
           at[strspn(at, "<=")] == '(';
}

/* Whether it opens a name or a part of it, as in "<T as U>::f" and "(anonymous namespace)::f". */
static bool opens_part(const char *name, const char *at)
{
    bool follows_operator = at - name > 1 && at[-1] == ' ' && at[-2] == '<'; /* "operator< <T>" */
    return at == name || (strchr(":. ", at[-1]) && !follows_operator);
}

/* Empties each outermost pair of these brackets, but for one that opens a name or a part of it. */
static char *empty_brackets(const char *name, char open, char close)
{
    buffer text = {0};
    unsigned depth = 0, parentheses = 0;
    for (const char *at = name; *at;) {
        size_t sign = sign_length(name, at);
        /* Angle brackets inside parentheses pair up there, or else compare or shift. */
        if (depth && open == '<' && !sign)
            parentheses += (unsigned)((*at == '(') - (parentheses && *at == ')'));
        bool counts = !sign && !parentheses && !(depth && is_comparison(at));
        depth -= counts && depth && *at == close;
        if (!depth)
            buffer_put(&text, at, MAX(sign, 1));
        depth += counts && *at == open && (depth || !opens_part(name, at));
        at += MAX(sign, 1);
    }
    return buffer_as_text(&text);
}

/* In a name such as "java.util.Map.get", what follows the first part of the package, or NULL. */
static const char *after_package(const char *name)
{
    const char *type = name + strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_.");
    bool has_package = type > name && type[-1] == '.' && isupper((u8)*type) && strchr(type, '.');
    return has_package ? strchr(name, '.') + 1 : NULL;
}

/* What follows the outermost scope, or NULL. The type of a conversion is not cut. */
static const char *after_scope(const char *name)
{
    unsigned depth = 0;
    for (const char *at = name; *at && !text_starts(at, "operator ");) {
        size_t sign = sign_length(name, at);
        if (!depth && text_starts(at, SCOPE_MARK))
            return at + strlen(SCOPE_MARK);
        if (!sign)
            depth += (unsigned)((strchr("<({", *at) != NULL) - (depth && strchr(">)}", *at)));
        at += MAX(sign, 1);
    }
    return after_package(name);
}

static size_t put_one_name(buffer *line, const char *name, size_t width)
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
    for (brief += kept; kept + printable_width(brief) > width && after_scope(brief);)
        brief = after_scope(brief);
    return kept + printable_put_short(line, brief, width - MIN(width, kept));
}

/* Of folded functions that do not fit, the first is shown, with a sign that there are more. */
size_t brief_name_put(buffer *line, const char *name, size_t width)
{
    static const char more[] = FOLD_MARK "...";
    const char *fold = strstr(name, FOLD_MARK);
    AUTO_FREE char *shorter = fold ? empty_brackets(name, '<', '>') : NULL;
    AUTO_FREE char *shortest = fold ? empty_brackets(shorter, '(', ')') : NULL;
    if (!fold || printable_width(shortest) <= width || width < 2 * strlen(more))
        return put_one_name(line, name, width);
    AUTO_FREE char *first = xstrndup(name, (size_t)(fold - name));
    size_t used = put_one_name(line, first, width - strlen(more));
    buffer_text(line, more);
    return used + strlen(more);
}

size_t function_name_put(buffer *line, const struct function *function, size_t width)
{
    size_t used = printable_put_short(line, function->name, width);
    if (function->key.kind != FUNCTION_INLINED)
        return used;
    buffer_text(line, INLINED);
    return used + strlen(INLINED);
}

#include "binary/name_match.h"

#include "base/text.h"
#include "binary/demangle.h"

static int nesting_of(char letter)
{
    return (letter == '<' || letter == '(') - (letter == '>' || letter == ')');
}

/* After a name may come parameters, template arguments or a compiler's mark, as in f.isra.0. */
static bool ends_name(const char *rest)
{
    return strchr("(<.[", *rest) || text_starts(rest, " [clone");
}

static bool names_inner_function(const char *rest)
{
    for (int depth = 0; *rest; rest++) {
        depth += nesting_of(*rest) + (*rest == '[') - (*rest == ']');
        if (depth <= 0 && (*rest == '.' || text_starts(rest, "::")))
            return true;
    }
    return false;
}

static enum name_match match(const char *raw, const char *name, const char *wanted,
                             bool takes_inner)
{
    enum name_match best = strcasestr(name, wanted) ? MATCH_PART : MATCH_NONE;
    if (text_equal(raw, wanted))
        return MATCH_WHOLE;
    int depth = 0;
    for (const char *at = name; *at && best; depth += nesting_of(*at), at++) {
        if (depth > 0 || !text_starts(at, wanted) || !ends_name(at + strlen(wanted)) ||
            (!takes_inner && names_inner_function(at + strlen(wanted))))
            continue;
        if (at == name || at[-1] == ' ')
            return MATCH_WHOLE;
        if (strchr(":.", at[-1]))
            best = MATCH_UNQUALIFIED;
    }
    return best;
}

enum name_match name_match_with_inner(const char *raw, const char *name, const char *wanted)
{
    return match(raw, name, wanted, true);
}

enum name_match name_match(const char *raw, const char *name, const char *wanted)
{
    return match(raw, name, wanted, false);
}

enum name_match name_match_interpreted(const char *name, const char *wanted)
{
    if (text_equal(name, wanted))
        return MATCH_WHOLE;
    if (text_ends(name, wanted) && strchr(":.#\\", name[strlen(name) - strlen(wanted) - 1]))
        return MATCH_UNQUALIFIED;
    return strcasestr(name, wanted) ? MATCH_PART : MATCH_NONE;
}

size_t name_stem(const char *raw)
{
    static const char *const marks[] = {".cold",      ".part",        ".isra",
                                        ".constprop", ".lto_priv",    ".llvm",
                                        ".__uniq",    ".specialized", ".localalias"};
    for (const char *at = raw; (at = strchr(at, '.')); at++)
        array_each (mark, marks)
            if (at > raw && text_starts(at, *mark) && strchr(".", at[strlen(*mark)]))
                return (size_t)(at - raw);
    return strcspn(raw, "@");
}

char *name_in_source(const char *raw)
{
    AUTO_FREE char *stem = xstrndup(raw, name_stem(raw));
    char *readable = demangle(stem);
    return readable ? readable : TAKE(stem);
}

struct wanted_name wanted_name_of(const char *text)
{
    size_t length = strcspn(text, ":([");
    bool has_file = length && text[length] == ':' && text[length + 1] && text[length + 1] != ':';
    return (struct wanted_name){text, has_file ? text + length + 1 : text, has_file ? length : 0};
}

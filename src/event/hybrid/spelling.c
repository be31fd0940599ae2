#include "event/hybrid/spelling.h"

#include <fnmatch.h>

#include "base/text.h"
#include "event/modifiers.h"
#include "event/names.h"

static bool matches_any(const char *text, const char *const *patterns)
{
    while (*patterns && fnmatch(*patterns, text, 0) != 0)
        patterns++;
    return *patterns != NULL;
}

bool pmu_name_is_of_cores(const char *name)
{
    return matches_any(name, (const char *const[]){"cpu_*", "armv[0-9]*", "apple_*_pmu", NULL});
}

static bool is_about_sampling(const char *term)
{
    return matches_any(term, (const char *const[]){"period=*", "freq=*", "call-graph=*",
                                                   "stack-size=*", "max-stack=*", "time=*", NULL});
}

/* Cuts the modifiers that follow a colon off `text`, and returns them. */
static const char *cut_letters(char *text)
{
    char *colon = strrchr(text, ':');
    if (!colon || !modifiers_are_valid(colon + 1))
        return "";
    *colon = '\0';
    return colon + 1;
}

void spelling_init(struct spelling *spelling, const char *name)
{
    AUTO_FREE char *copy = xstrdup(name);
    char *terms = copy, *first = strchr(copy, '/'), *last = strrchr(copy, '/');
    const char *outer = "";
    string_vec all = {0};
    *spelling = (struct spelling){0};
    if (first != last) {
        *first = *last = '\0';
        outer = last + 1 + (last[1] == ':');
        spelling->pmu = pmu_name_is_of_cores(copy) ? xstrdup(copy) : NULL;
        if (spelling->pmu || text_equal(copy, "cpu"))
            terms = first + 1;
        else
            *first = ',';
    }
    spelling->letters = xasprintf("%s%s", cut_letters(terms), outer);
    text_split(&all, terms, ",/");
    vec_each (term, &all)
        if (!is_about_sampling(*term))
            vec_push(&spelling->terms, xstrdup(*term));
    string_vec_deinit(&all);
}

void spelling_deinit(struct spelling *spelling)
{
    free(spelling->pmu);
    string_vec_deinit(&spelling->terms);
    free(spelling->letters);
}

static bool is_code(const char *term)
{
    const char *digits = term + (text_starts(term, "r0x") ? 3 : *term == 'r');
    return (digits > term && !digits[strspn(digits, "0123456789abcdefABCDEF")]) ||
           matches_any(term, (const char *const[]){"event=*", "umask=*", "config*=*", "* *", NULL});
}

bool spelling_is_symbolic(const struct spelling *spelling)
{
    vec_each (term, &spelling->terms)
        if (is_code(*term))
            return false;
    return spelling->terms.count && !strchr(spelling->terms.items[0], '=');
}

static bool terms_agree(const char *a, const char *b)
{
    struct perf_event_attr x, y;
    return strcasecmp(a, b) == 0 || (event_name_lookup(a, &x) && event_name_lookup(b, &y) &&
                                     x.type == y.type && x.config == y.config);
}

bool spellings_agree(const struct spelling *a, const struct spelling *b, size_t count)
{
    bool agree = a->terms.count >= count && b->terms.count >= count;
    for (size_t i = 0; agree && i < count; i++)
        agree = terms_agree(a->terms.items[i], b->terms.items[i]);
    return agree;
}

char *spelling_join(const struct spelling *spelling, const char *pmu)
{
    buffer name = {0};
    buffer_printf(&name, "%s%s%s", pmu ? pmu : "", pmu ? "/" : "", spelling->terms.items[0]);
    for (size_t i = 1; i < spelling->terms.count; i++)
        buffer_printf(&name, "%c%s", pmu || i > 1 ? ',' : '/', spelling->terms.items[i]);
    buffer_printf(&name, "%s%s",
                  pmu || spelling->terms.count > 1 ? "/"
                  : *spelling->letters             ? ":"
                                                   : "",
                  spelling->letters);
    return buffer_as_text(&name);
}

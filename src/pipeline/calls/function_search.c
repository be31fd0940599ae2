#include "pipeline/calls/function_search.h"

#include <ctype.h>

#include "base/file.h"

struct search {
    struct found_functions *found;
    struct module *module;
    const char *name;
    char *clue;
    bool is_own;
};

static bool is_in_word(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

/* A word that the symbol must hold however it is mangled: to demangle them all would take long. */
static char *clue_of(const char *name)
{
    size_t end = strstr(name, "operator") ? 0 : strcspn(name, "(<["), start = end;
    while (start && is_in_word(name[start - 1]))
        start--;
    return xstrndup(name + start, end - start);
}

static enum grade grade_of(const struct search *search, const char *raw, const char *name)
{
    switch (name_match(raw, name, search->name)) {
    case MATCH_WHOLE:
        return search->is_own ? GRADE_OWN_WHOLE : GRADE_LIBRARY_WHOLE;
    case MATCH_UNQUALIFIED:
        return search->is_own ? GRADE_OWN_UNQUALIFIED : GRADE_LIBRARY_UNQUALIFIED;
    case MATCH_PART:
        return search->is_own ? GRADE_PART : GRADE_NONE;
    default:
        return GRADE_NONE;
    }
}

/* NULL if the code is there already, under another of its names. */
static struct found_function *function_for(const struct search *search, const struct symbol *symbol,
                                           const char *name)
{
    struct found_function *same = NULL;
    vec_each (function, &search->found->all) {
        if (function->module != search->module)
            continue;
        vec_each (part, &function->parts)
            if (part->start == symbol->start)
                return NULL;
        same = text_equal(function->name, name) ? function : same;
    }
    if (same)
        return same;
    vec_push(&search->found->all,
             (struct found_function){.module = search->module,
                                     .symbol = xstrndup(symbol->name, name_stem(symbol->name)),
                                     .name = xstrdup(name)});
    return vec_last(&search->found->all);
}

static void look_at(void *context, const struct symbol *symbol)
{
    const struct search *search = context;
    const char *raw = symbol->name, *marks = raw + name_stem(raw);
    if (!symbol->size || !strcasestr(raw, search->clue))
        return;
    AUTO_FREE char *name = name_in_source(raw);
    enum grade grade = grade_of(search, raw, name);
    if (!grade || grade < search->found->grade)
        return;
    if (grade > search->found->grade)
        found_functions_deinit(search->found);
    search->found->grade = grade;
    struct found_function *function = function_for(search, symbol, name);
    struct address_range range = {symbol->start, symbol->start + symbol->size};
    if (!function)
        return;
    vec_push(&function->parts, range);
    if (strstr(marks, ".cold"))
        return;
    if (strstr(marks, ".part"))
        vec_push(&function->inner_entries, range.start);
    else
        vec_push(&function->heads, range);
}

void function_search(struct found_functions *found, struct module *module, bool is_own,
                     const struct wanted_name *wanted)
{
    struct image *image = module_image(module);
    if (!image || !image->file->arch ||
        strncmp(path_base(module->path), wanted->text, wanted->file_length) != 0)
        return;
    AUTO_FREE char *clue = clue_of(wanted->function);
    image_list_functions(
        image, look_at,
        &(struct search){found, module, wanted->function, clue, is_own || wanted->file_length});
}

void found_function_deinit(struct found_function *function)
{
    free(function->symbol);
    free(function->name);
    vec_deinit(&function->parts);
    vec_deinit(&function->heads);
    vec_deinit(&function->inner_entries);
}

void found_functions_deinit(struct found_functions *found)
{
    vec_each (function, &found->all)
        found_function_deinit(function);
    vec_deinit(&found->all);
    found->grade = GRADE_NONE;
}

struct inlined_search {
    struct image *image;
    const char *name, *clue, *self;
    string_vec hosts;
};

static void look_at_inlined(void *context, const char *raw, u64 address)
{
    struct inlined_search *search = context;
    if (!strstr(raw, search->clue))
        return;
    AUTO_FREE char *name = name_in_source(raw);
    const struct symbol *symbol = name_match(raw, name, search->name) >= MATCH_UNQUALIFIED
                                      ? image_find_symbol(search->image, address)
                                      : NULL;
    AUTO_FREE char *host = symbol ? name_in_source(symbol->name) : NULL;
    if (host && !(search->self && text_equal(host, search->self)) &&
        !string_vec_contains(&search->hosts, host))
        vec_push(&search->hosts, TAKE(host));
}

char *function_search_inlined(struct module *module, const char *name, u64 address,
                              const char *self)
{
    AUTO_FREE char *clue = clue_of(name);
    struct inlined_search search = {module_image(module), name, clue, self, {0}};
    if (search.image)
        image_list_inlined(search.image, address, &(struct inlined_sink){look_at_inlined, &search});
    char *text = search.hosts.count ? text_list_briefly(&search.hosts) : NULL;
    string_vec_deinit(&search.hosts);
    return text;
}

static void offer_plain(void *nearest, const struct symbol *symbol)
{
    AUTO_FREE char *stem = xstrndup(symbol->name, name_stem(symbol->name));
    nearest_offer(nearest, stem);
}

static void offer_readable(void *nearest, const struct symbol *symbol)
{
    AUTO_FREE char *name = name_in_source(symbol->name);
    name[strcspn(name, "(<")] = '\0';
    const char *last = strrchr(name, strchr(name, ':') ? ':' : '.');
    nearest_offer(nearest, name);
    nearest_offer(nearest, last ? last + 1 : name);
}

void function_search_offer(struct module *module, bool is_own, struct nearest *nearest)
{
    if (module_image(module))
        image_list_functions(module->image, is_own ? offer_readable : offer_plain, nearest);
}

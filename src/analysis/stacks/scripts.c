#include "analysis/stacks/scripts.h"

#include "base/file.h"
#include "base/text.h"

/* In the paths of scripts that are not the user's. The first that matches counts. ^ is the start.
 */
static const struct folder {
    enum language language;
    enum script_rank rank;
    const char *words;
} folders[] = {
    {LANGUAGE_PYTHON, RANK_PACKAGE, "/site-packages/"},
    {LANGUAGE_PYTHON, RANK_PACKAGE, "/dist-packages/"},
    {LANGUAGE_PYTHON, RANK_PACKAGE, "<__array_function__ "}, /* numpy generates these */
    {LANGUAGE_PYTHON, RANK_PACKAGE, "<attrs generated "},
    {LANGUAGE_PYTHON, RANK_STANDARD, "/lib/python3."},
    {LANGUAGE_PYTHON, RANK_STANDARD, "/lib64/python3."},
    {LANGUAGE_PYTHON, RANK_STANDARD, "<frozen "},
    {LANGUAGE_PHP, RANK_PACKAGE, "/vendor/"},
    {LANGUAGE_PHP, RANK_PACKAGE, "/share/php/"},
    {LANGUAGE_RUBY, RANK_PACKAGE, "/gems/"},
    {LANGUAGE_RUBY, RANK_PACKAGE, "/vendor_ruby/"},
    {LANGUAGE_RUBY, RANK_STANDARD, "/lib/ruby/"},
    {LANGUAGE_RUBY, RANK_STANDARD, "/share/ruby/"},
    {LANGUAGE_RUBY, RANK_STANDARD, "<internal:"},
    {LANGUAGE_JAVASCRIPT, RANK_PACKAGE, "/node_modules/"},
    {LANGUAGE_JAVASCRIPT, RANK_PACKAGE, "/share/nodejs/"},
    {LANGUAGE_JAVASCRIPT, RANK_STANDARD, "^node:"},
    {LANGUAGE_JAVA, RANK_STANDARD, "^java/"},
    {LANGUAGE_JAVA, RANK_STANDARD, "^javax/"},
    {LANGUAGE_JAVA, RANK_STANDARD, "^jdk/"},
    {LANGUAGE_JAVA, RANK_STANDARD, "^sun/"},
    {LANGUAGE_JAVA, RANK_PACKAGE, "^com/sun/"},
    /* A class does not say whose it is. These are the libraries that most servers are built on. */
    {LANGUAGE_JAVA, RANK_PACKAGE, "^ch/qos/"},
    {LANGUAGE_JAVA, RANK_PACKAGE, "^clojure/"},
    {LANGUAGE_JAVA, RANK_PACKAGE, "^com/fasterxml/"},
    {LANGUAGE_JAVA, RANK_PACKAGE, "^com/google/common/"},
    {LANGUAGE_JAVA, RANK_PACKAGE, "^com/google/gson/"},
    {LANGUAGE_JAVA, RANK_PACKAGE, "^com/google/protobuf/"},
    {LANGUAGE_JAVA, RANK_PACKAGE, "^com/mysql/"},
    {LANGUAGE_JAVA, RANK_PACKAGE, "^com/zaxxer/"},
    {LANGUAGE_JAVA, RANK_PACKAGE, "^io/grpc/"},
    {LANGUAGE_JAVA, RANK_PACKAGE, "^io/netty/"},
    {LANGUAGE_JAVA, RANK_PACKAGE, "^jakarta/"},
    {LANGUAGE_JAVA, RANK_PACKAGE, "^kotlin/"},
    {LANGUAGE_JAVA, RANK_PACKAGE, "^kotlinx/"},
    {LANGUAGE_JAVA, RANK_PACKAGE, "^org/apache/"},
    {LANGUAGE_JAVA, RANK_PACKAGE, "^org/eclipse/"},
    {LANGUAGE_JAVA, RANK_PACKAGE, "^org/hibernate/"},
    {LANGUAGE_JAVA, RANK_PACKAGE, "^org/postgresql/"},
    {LANGUAGE_JAVA, RANK_PACKAGE, "^org/slf4j/"},
    {LANGUAGE_JAVA, RANK_PACKAGE, "^org/springframework/"},
    {LANGUAGE_JAVA, RANK_PACKAGE, "^scala/"},
};

/* An installer puts a few lines in bin/ that only call their package. */
static bool is_launcher(const struct function *function)
{
    const char *path = function->module->path, *base = path_base(path);
    return function->is_top_level && !strchr(base, '.') &&
           (size_t)(base - path) >= strlen("bin/") && text_starts(base - strlen("bin/"), "bin/");
}

enum script_rank script_rank_of(const struct function *function)
{
    if (!function_is_script(function))
        return RANK_NONE;
    array_each (folder, folders)
        if (folder->language == function->module->language &&
            (*folder->words == '^' ? text_starts(function->module->path, folder->words + 1)
                                   : strstr(function->module->path, folder->words) != NULL))
            return folder->rank;
    return is_launcher(function) ? RANK_PACKAGE : RANK_OWN;
}

static enum script_rank rank_at(struct symbolizer *symbolizer, u32 location)
{
    if (location == LOCATION_CUT ||
        !module_is_script(symbolizer->locations->all.items[location].module))
        return RANK_NONE;
    u32 frame = names_own_frame(symbolizer_name(symbolizer, location));
    return script_rank_of(symbolizer_function(symbolizer, frame));
}

enum script_rank script_rank_among(struct symbolizer *symbolizer, const u32_vec *locations)
{
    enum script_rank highest = RANK_NONE;
    for (size_t i = 0; i < locations->count && highest < RANK_OWN; i++) {
        enum script_rank rank = rank_at(symbolizer, locations->items[i]);
        highest = MAX(highest, rank);
    }
    return highest;
}

bool module_is_installed(const struct module *module)
{
    static const char *const places[] = {"/lib/", "/lib64/", "/gems/"};
    array_each (place, places)
        if (strstr(module->path, *place))
            return true;
    return false;
}

bool script_stack_owns(const struct symbolizer *symbolizer, u32 frame, enum script_rank rank)
{
    const struct function *function = symbolizer_function(symbolizer, frame);
    if (function_is_interpreted(function))
        return script_rank_of(function) >= rank;
    return symbolizer->frames.items[frame].file && function->module &&
           function->module->key.kind == MODULE_FILE && !function_is_of_interpreter(function) &&
           !module_is_installed(function->module);
}

size_t script_find(struct symbolizer *symbolizer, const u32_vec *locations, size_t from,
                   enum script_rank rank)
{
    while (from < locations->count &&
           rank_at(symbolizer, locations->items[from]) < MAX(rank, RANK_STANDARD))
        from++;
    return MIN(from, locations->count);
}

void script_list_stack(const struct profile *profile, const struct profile_entry *entry,
                       u32_vec *locations)
{
    profile_list_locations(profile, entry->key.stack, locations);
    vec_extend_to(locations, 1);
    locations->items[0] = entry->key.location;
}

bool profile_has_scripts(const struct profile *profile)
{
    const struct module_set *modules = &profile->locations.machine->modules;
    for (u32 id = 0; id < modules->entries.count; id++)
        if (module_is_script(module_set_at(modules, id)))
            return true;
    return false;
}

static bool has_function(struct symbolizer *symbolizer, const u32_vec *stack, u32 function)
{
    vec_each (location, stack) {
        struct location_names names = symbolizer_name(symbolizer, *location);
        for (u32 frame = names.first; frame < names.first + names.count; frame++)
            if (symbolizer->frames.items[frame].function == function)
                return true;
    }
    return false;
}

static int compare_shares(const void *left, const void *right)
{
    return COMPARE(((const struct script_share *)right)->period,
                   ((const struct script_share *)left)->period);
}

u64 script_shares_by_line(const struct selection *selection, u32 function, script_shares *shares)
{
    struct symbolizer *symbolizer = selection->symbolizer;
    u32_vec stack = {0};
    u64 all = 0;
    vec_each (entry, &selection->profile->entries) {
        script_list_stack(selection->profile, entry, &stack);
        if (!selection_has(selection, entry) ||
            (function != EVERY_FUNCTION && !has_function(symbolizer, &stack, function)))
            continue;
        size_t at = script_find(symbolizer, &stack, 0, script_rank_among(symbolizer, &stack));
        all += entry->weight.period;
        if (at < stack.count)
            table_get(shares, stack.items[at])->period += entry->weight.period;
    }
    vec_each (share, shares)
        share->frame = names_own_frame(symbolizer_name(symbolizer, share->key));
    vec_sort(shares, compare_shares);
    vec_deinit(&stack);
    return all;
}

u64 script_shares_by_function(const struct selection *selection, u32 function,
                              script_shares *shares)
{
    script_shares lines = {0};
    u64 all = script_shares_by_line(selection, function, &lines);
    vec_each (line, &lines) {
        bool is_new;
        struct script_share *share =
            table_add(shares, selection->symbolizer->frames.items[line->frame].function, &is_new);
        share->frame = is_new ? line->frame : share->frame;
        share->period += line->period;
    }
    vec_sort(shares, compare_shares);
    table_deinit(&lines);
    return all;
}

u64 script_shares_sum(const script_shares *shares)
{
    u64 sum = 0;
    vec_each (share, shares)
        sum += share->period;
    return sum;
}

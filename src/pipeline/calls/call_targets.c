#include "pipeline/calls/call_targets.h"

#include "base/file.h"
#include "binary/aliases.h"
#include "binary/elf/entry_points.h"
#include "binary/name_match.h"

typedef VEC(struct reviewed_module) module_list;

void call_targets_init(struct call_targets *targets, const string_vec *names,
                       struct probe_layout *layout, const struct diag *diag)
{
    *targets = (struct call_targets){.layout = layout, .diag = diag};
    vec_each (name, names)
        vec_push(&targets->names, (struct call_target){.wanted = wanted_name_of(*name)});
}

void call_targets_deinit(struct call_targets *targets)
{
    vec_each (name, &targets->names)
        free(name->candidates);
    vec_deinit(&targets->names);
    probed_functions_deinit(&targets->functions);
    table_deinit(&targets->modules);
    string_vec_deinit(&targets->warnings);
}

static struct module *module_of(const struct call_targets *targets,
                                const struct reviewed_module *reviewed)
{
    return module_set_at(&targets->layout->machine->modules, reviewed->key);
}

static bool is_loader(const struct module *module)
{
    return text_starts(path_base(module->path), "ld-");
}

static struct reviewed_module describe(struct module *module, const struct process *process)
{
    static const char *const launchers[] = {
        "execve",  "execv",       "execvp",       "execvpe", "execl", "execlp",           "execle",
        "fexecve", "posix_spawn", "posix_spawnp", "system",  "popen", "syscall.forkExec", NULL};
    static const char *const loaders[] = {"dlopen", "dlmopen", NULL};
    const struct elf_file *file = module->image->file;
    bool is_program = module == process->program;
    bool is_installed = text_starts(module->path, "/usr/lib") || text_starts(module->path, "/lib");
    return (struct reviewed_module){.key = module->id,
                                    .is_own = is_program || !is_installed,
                                    .may_launch = entry_points_are_used(file, launchers),
                                    .may_load = entry_points_are_used(file, loaders) ||
                                                (is_program && is_loader(module))};
}

static void list_new_modules(struct call_targets *targets, const struct process *process,
                             module_list *modules)
{
    vec_each (map, &process->space.maps) {
        if (!map->executable || map->module->key.kind != MODULE_FILE ||
            table_find(&targets->modules, map->module->id) || !module_image(map->module))
            continue;
        vec_push(modules, describe(map->module, process));
        *table_get(&targets->modules, map->module->id) = *vec_last(modules);
    }
}

static bool is_pending(const struct call_target *name)
{
    return name->grade <= GRADE_PART && !name->is_refused;
}

static struct error *refuse_inlined(const struct call_targets *targets, const module_list *modules,
                                    struct call_target *name)
{
    vec_each (reviewed, modules) {
        AUTO_FREE char *hosts = reviewed->is_own
                                    ? function_search_inlined(module_of(targets, reviewed),
                                                              name->wanted.function, 0, NULL)
                                    : NULL;
        if ((name->is_refused = hosts))
            return error_remedy(
                error_new("cannot time %s: it is only inlined, and so is never called",
                          name->wanted.text),
                "Its nearest callers that would do: %s. Or build it with noinline.", hosts);
    }
    return NULL;
}

static char *list_names(const struct found_functions *found)
{
    string_vec names = {0};
    vec_each (function, &found->all) {
        AUTO_FREE char *bare = xstrndup(function->name, MAX(strcspn(function->name, "(<"), 1));
        if (!string_vec_contains(&names, bare))
            vec_push(&names, TAKE(bare));
    }
    char *text = text_list_briefly(&names);
    string_vec_deinit(&names);
    return text;
}

/* Slots cannot be had back one by one, so all the others are placed again. */
static void drop_functions(struct call_targets *targets, size_t name)
{
    bool had_any = false;
    vec_each (function, &targets->functions) {
        had_any |= function->name == name && !function->is_dropped;
        function->is_dropped |= function->name == name;
    }
    if (!had_any)
        return;
    probe_layout_clear(targets->layout);
    targets->has_replaced = true;
    vec_each (function, &targets->functions)
        function->is_placed = false;
}

static void warn_of_other_calls(struct call_targets *targets, const struct found_function *code,
                                enum grade grade)
{
    struct image *image = code->module->image;
    u64 start = code->parts.items[0].start, offset;
    struct symbol symbol = {0};
    AUTO_FREE char *hosts =
        grade < GRADE_OWN_UNQUALIFIED && grade != GRADE_PART
            ? NULL
            : function_search_inlined(code->module, code->symbol, start, code->name);
    if (hosts)
        vec_push(&targets->warnings,
                 xasprintf("%s is also inlined into %s, and those calls are not counted.",
                           code->name, hosts));
    if (elf_file_offset_of(image->file, start, &offset))
        module_symbol(code->module, offset, 0, &symbol);
    for (struct alias alias; aliases_next(&symbol.aliases, &alias);) {
        if (alias.kind != ALIAS_FOLDED)
            continue;
        vec_push(&targets->warnings,
                 xasprintf("%s shares its code with other functions, whose calls are counted too.",
                           code->name));
        break;
    }
}

static bool is_known(const struct call_targets *targets, const struct found_function *code)
{
    vec_each (function, &targets->functions)
        if (!function->is_dropped && function->code.module == code->module &&
            text_equal(function->code.name, code->name))
            return true;
    return false;
}

static struct error *take_functions(struct call_targets *targets, struct call_target *name,
                                    struct found_functions *found)
{
    size_t number = (size_t)(name - targets->names.items);
    if (targets->functions.count + found->all.count > MOST_TIMED_FUNCTIONS)
        return error_remedy(error_new("'%s' makes more than %d functions to time",
                                      name->wanted.text, MOST_TIMED_FUNCTIONS),
                            "Give more of its name.");
    if (found->grade > name->grade)
        drop_functions(targets, number);
    name->grade = found->grade;
    vec_each (code, &found->all) {
        if (found->grade == GRADE_PART)
            diag_note(targets->diag, "taking '%s' for %s", name->wanted.text, code->name);
        if (is_known(targets, code))
            continue;
        warn_of_other_calls(targets, code, found->grade);
        vec_push(&targets->functions, (struct probed_function){.code = *code, .name = number});
        *code = (struct found_function){0};
    }
    return NULL;
}

static struct error *review_name(struct call_targets *targets, const module_list *modules,
                                 struct call_target *name)
{
    struct found_functions found = {0};
    vec_each (reviewed, modules)
        if (name->wanted.file_length || !is_loader(module_of(targets, reviewed)))
            function_search(&found, module_of(targets, reviewed), reviewed->is_own, &name->wanted);
    struct error *error = found.grade <= GRADE_PART && is_pending(name)
                              ? refuse_inlined(targets, modules, name)
                              : NULL;
    if (found.grade == GRADE_PART && found.all.count > 1) {
        free(name->candidates);
        name->candidates = list_names(&found);
    } else if (!error && found.grade > name->is_refused * GRADE_PART &&
               found.grade >= name->grade + (found.grade == GRADE_PART)) {
        error = take_functions(targets, name, &found);
    }
    found_functions_deinit(&found);
    return error;
}

struct error *call_targets_review(struct call_targets *targets, const struct process *process,
                                  bool is_starting)
{
    module_list modules = {0};
    struct error *error = NULL;
    size_t before = targets->functions.count, pending = 0;
    list_new_modules(targets, process, &modules);
    vec_each (name, &targets->names) {
        error = error_first(error, review_name(targets, &modules, name));
        pending += !name->grade && !name->is_refused;
    }
    vec_deinit(&modules);
    if (targets->functions.count == before)
        return error;
    targets->has_late_match |= !is_starting;
    return error_first(error, probed_functions_place(&targets->functions, targets->layout, process,
                                                     pending, targets->diag));
}

/* What the user may have meant, as a sentence and a space; or nothing. The caller frees. */
static char *suggest(const struct call_targets *targets, const struct call_target *name,
                     bool takes_libraries)
{
    struct nearest nearest;
    if (name->candidates)
        return xasprintf("It is a part of %s. ", name->candidates);
    nearest_init(&nearest, name->wanted.function);
    vec_each (reviewed, &targets->modules)
        if (reviewed->is_own || takes_libraries)
            function_search_offer(module_of(targets, reviewed), reviewed->is_own, &nearest);
    return nearest_finish(&nearest, "");
}

struct error *call_targets_check(const struct call_targets *targets)
{
    bool may_come = false;
    vec_each (reviewed, &targets->modules)
        may_come |= reviewed->may_launch || reviewed->may_load;
    vec_each (name, &targets->names) {
        if (name->grade)
            continue;
        AUTO_FREE char *suggestion = suggest(targets, name, !may_come);
        if (!may_come)
            return error_remedy(
                error_new("no function of the program or its libraries is called '%s'",
                          name->wanted.text),
                "%sOne that was stripped has no name, nor has one that was inlined without -g.",
                suggestion);
        diag_note(targets->diag,
                  "no function is called '%s' yet. %sferv will look in all code that is loaded.",
                  name->wanted.text, suggestion);
    }
    return NULL;
}

static bool names_script(const struct machine *machine, const char *name)
{
    size_t position = 0;
    for (const struct known_function *known; (known = idmap_next(&machine->functions, &position));)
        if (known->function.kind == INTERPRETED_SCRIPT &&
            name_match_interpreted(known->function.name, name) >= MATCH_UNQUALIFIED)
            return true;
    return false;
}

struct call_target *call_targets_refuse_script(struct call_targets *targets,
                                               const struct machine *machine)
{
    vec_each (name, &targets->names) {
        if (!is_pending(name) || !names_script(machine, name->wanted.text))
            continue;
        vec_each (function, &targets->functions)
            function->is_dropped |= &targets->names.items[function->name] == name;
        name->is_refused = true;
        name->grade = GRADE_NONE;
        return name;
    }
    return NULL;
}

/* The best grade among the functions that it has. `process` may be NULL. */
static enum grade grade_in(const struct call_targets *targets, const struct process *process)
{
    enum grade best = GRADE_NONE;
    vec_each (function, &targets->functions)
        for (size_t i = 0; process && !function->is_dropped && i < process->space.maps.count; i++)
            if (process->space.maps.items[i].module == function->code.module)
                best = MAX(best, targets->names.items[function->name].grade);
    return best;
}

enum load_interest call_targets_interest(const struct call_targets *targets,
                                         const struct process *process)
{
    vec_each (name, &targets->names)
        if (is_pending(name))
            return INTEREST_LIBRARIES;
    enum grade grade = grade_in(targets, process);
    if (grade >= GRADE_OWN_UNQUALIFIED)
        return INTEREST_NONE;
    if (!grade && targets->has_late_match && targets->layout->prober->method == PROBES_BREAKPOINTS)
        return INTEREST_LIBRARIES;
    const struct reviewed_module *program =
        process && process->program ? table_find(&targets->modules, process->program->id) : NULL;
    return !program || program->may_launch ? INTEREST_PROGRAMS : INTEREST_NONE;
}

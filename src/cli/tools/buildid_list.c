#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "pipeline/inject/sampled_code.h"
#include "view/text/header_view.h"

struct settings {
    struct reading_settings reading;
    bool of_kernel, of_modules, only_sampled, as_json;
};

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {'k', "kernel", NULL, set_true, SETTING(of_kernel),
     "print the running kernel's build id instead", 0},
    {0, "json", NULL, set_true, SETTING(as_json), "print JSON", 0},
    {'H', "with-hits", NULL, set_true, SETTING(only_sampled),
     "only the binaries that a sample or its stack lies in", OPTION_NEWER},
    MOOT('v', "verbose", NULL, "ferv has no more to say"),
    {'m', "kernel-maps", NULL, set_true, SETTING(of_modules),
     "list the running kernel and its modules, with their addresses", OPTION_RARE},
    {0},
};

typedef VEC(struct build_id_entry) entry_list;

static void add_entry(entry_list *list, const char *path, const struct build_id *id)
{
    vec_each (entry, list)
        if (text_equal(entry->path, path) && build_id_equal(&entry->id, id))
            return;
    if (id->size)
        vec_push(list, (struct build_id_entry){.path = path, .id = *id});
}

/* From the header and ferv's own chunks; failing those, from the mmap records. */
static void collect(struct replay *replay, entry_list *list)
{
    struct record record;
    struct thread *thread;
    vec_each (entry, &replay->recording.build_ids)
        add_entry(list, entry->path, &entry->id);
    vec_each (module, &replay->recording.modules)
        add_entry(list, module->key.path, &module->identity.build_id);
    if (list->count)
        return;
    replay->unwinds = false;
    while (replay_next(replay, &record, &thread))
        continue;
    vec_each (entry, &replay->machine.modules.entries)
        add_entry(list, entry->module->path, &entry->module->identity.build_id);
}

static void collect_sampled(struct replay *replay, entry_list *list)
{
    module_list sampled = {0};
    sampled_code_read(replay, NULL, &sampled);
    vec_each (module, &sampled) {
        struct build_id id = sampled_code_build_id(replay, *module);
        add_entry(list, (*module)->path, &id);
    }
    vec_deinit(&sampled);
}

static void print_json(struct out *out, const entry_list *list)
{
    struct json json;
    json_init(&json, out, JSON_ROW_A_LINE);
    json_open(&json, NULL, '{');
    json_open(&json, "modules", '[');
    vec_each (entry, list) {
        json_open(&json, NULL, '{');
        json_string(&json, "build_id", build_id_format(&entry->id).text);
        json_string(&json, "path", entry->path);
        json_close(&json, '}');
    }
    json_close(&json, ']');
    json_close(&json, '}');
}

static void print_list(struct out *out, const entry_list *list, bool as_json)
{
    if (as_json) {
        print_json(out, list);
        return;
    }
    vec_each (entry, list)
        build_id_print(out, entry);
}

static struct error *print_one(const char *name, struct build_id id, bool as_json)
{
    struct out out = {.fd = STDOUT_FILENO};
    struct build_id_entry entry = {.path = name, .id = id};
    if (!id.size)
        return error_new("%s has no build id", name);
    if (as_json)
        print_list(&out, &(entry_list){&entry, 1, 1}, true);
    else
        out_line(&out, "%s", build_id_format(&id).text);
    return out_finish(&out);
}

static void print_map(struct out *out, struct build_id id, u64 start, u64 end, const char *name)
{
    out_line(out, "%s %16" PRIx64 " %16" PRIx64 " %s", build_id_format(&id).text, start, end, name);
}

static struct error *print_kernel_maps(void)
{
    struct out out = {.fd = STDOUT_FILENO};
    kernel_modules modules = {0};
    print_map(&out, kernel_build_id(), kernel_text_address(), kernel_text_end(), KERNEL_PATH);
    kernel_modules_read(&modules);
    vec_each (module, &modules) {
        AUTO_FREE char *name = xasprintf("[%s]", module->name);
        print_map(&out, kernel_module_build_id(module), module->start, module->start + module->size,
                  name);
    }
    vec_deinit(&modules);
    return out_finish(&out);
}

static struct error *run(char **arguments, UNUSED int *exit_code)
{
    struct settings settings = {.reading = READING_DEFAULTS};
    TRY(options_parse(&buildid_list_command, command_words(arguments), &settings, NULL));
    if (settings.of_kernel)
        return print_one(KERNEL_PATH, kernel_build_id(), settings.as_json);
    if (settings.of_modules)
        return settings.as_json ? error_usage("-m has no JSON") : print_kernel_maps();
    const char *path = settings.reading.input.path;
    struct elf_file *binary = elf_file_open(file_open_confined(ROOT_OWN, path), path);
    if (binary) {
        struct build_id id = binary->identity.build_id;
        elf_file_close(binary);
        return print_one(path, id, settings.as_json);
    }
    struct reading reading;
    entry_list list = {0};
    struct error *error = reading_open(&reading, &settings.reading);
    if (!error) {
        (settings.only_sampled ? collect_sampled : collect)(&reading.replay, &list);
        print_list(&reading.out, &list, settings.as_json);
    }
    vec_deinit(&list);
    return reading_close(&reading, error);
}

const struct command buildid_list_command = {
    "buildid-list",
    "List the build ids in a recording, or give that of an ELF file",
    NULL,
    {{input_options, SETTING(reading.input)}, {options, 0}},
    run,
};

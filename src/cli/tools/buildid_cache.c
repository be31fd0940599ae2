#include <errno.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/elf/binary_cache.h"
#include "cli/reading.h"
#include "view/text/header_view.h"

struct settings {
    struct reading_settings reading;
    string_vec added, removed, purged;
    const char *missing;
    bool lists, purges_all, is_verbose;
};

struct work {
    const struct settings *settings;
    struct debug_search search;
    struct strpool strings;
    struct out out, messages;
};

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {'a', "add", "FILE,...", add_names, SETTING(added), "store these, with their debug files", 0},
    {'u', "update", "FILE,...", add_names, SETTING(added), "the same", 0},
    {'r', "remove", "FILE,...", add_names, SETTING(removed), "remove these, as they are now", 0},
    {'p', "purge", "FILE,...", add_names, SETTING(purged), "remove every version of these", 0},
    {'P', "purge-all", NULL, set_true, SETTING(purges_all), "remove all", 0},
    {'l', "list", NULL, set_true, SETTING(lists), "list what is stored", 0},
    {'M', "missing", "FILE", set_text, SETTING(missing),
     "list the binaries of this recording that are not", 0},
    {'f', "force", NULL, set_true, SETTING(reading.input.force),
     "read it even if it belongs to another user", 0},
    {'v', "verbose", NULL, set_true, SETTING(is_verbose), "say what is added and removed", 0},
    {0, "buildid-dir", "FOLDER", set_text, SETTING(reading.input.cache),
     "the cache (default: ~/.debug)", 0},
    LACKING(
        'k', "kcore", "FILE",
        "it stores no copy of the kernel's memory. A recording of ferv's has the sampled code."),
    LACKING(0, "debuginfod", "URLS",
            "it fetches nothing into this cache. The reading commands use $DEBUGINFOD_URLS.",
            OPTION_ATTACHED),
    LACKING(0, "target-ns", "PID", "it enters no namespace. Name the file as /proc/PID/root/FILE."),
    {0},
};

static void tell(struct work *work, const char *verb, const struct cache_entry *entry)
{
    if (!work->settings->is_verbose)
        return;
    buffer_printf(&work->messages.text, "%s ", verb);
    build_id_print(&work->messages, &(struct build_id_entry){entry->path, entry->id, false});
}

static struct error *open_binary(struct work *work, const char *name, struct cache_entry *entry,
                                 struct elf_file **binary)
{
    AUTO_FREE char *path = realpath(name, NULL);
    int fd = file_open_confined(ROOT_OWN, name);
    if (fd < 0)
        return error_new("cannot read %s: %s", name, strerror(errno));
    entry->path = strpool_add(&work->strings, path ? path : name);
    if (!(*binary = elf_file_open(fd, entry->path)))
        return error_new("%s is not an ELF file", name);
    entry->id = (*binary)->identity.build_id;
    if (entry->id.size)
        return NULL;
    elf_file_close(TAKE(*binary));
    return error_remedy(error_new("%s has no build id", name), "Link it with -Wl,--build-id.");
}

static struct error *add(struct work *work, const char *name)
{
    struct cache_entry entry = {0};
    struct elf_file *binary = NULL;
    TRY(open_binary(work, name, &entry, &binary));
    struct elf_file *debug = debug_file_find((struct search_site){&work->search, ROOT_OWN}, binary);
    struct error *error = binary_cache_add_elf(work->search.cache, &entry, binary, debug);
    if (!error)
        tell(work, "Adding", &entry);
    elf_file_close(debug);
    elf_file_close(binary);
    return error;
}

/* With `wanted`, those that have its id; or if it has none, its path. */
static struct error *remove_entries(struct work *work, const struct cache_entry *wanted)
{
    cache_entries entries = {0};
    struct error *error = NULL;
    size_t count = 0;
    binary_cache_list(work->search.cache, &work->strings, &entries);
    vec_each (entry, &entries) {
        if (wanted && !(wanted->id.size ? build_id_equal(&wanted->id, &entry->id)
                                        : text_equal(wanted->path, entry->path)))
            continue;
        error = error_first(error, binary_cache_remove(work->search.cache, entry));
        tell(work, "Removing", entry);
        count++;
    }
    vec_deinit(&entries);
    if (wanted && !count)
        diag_warn(work->search.diag, "%s was not in the cache", wanted->path);
    return error;
}

static struct error *remove_one(struct work *work, const char *name)
{
    struct cache_entry entry = {0};
    struct elf_file *binary = NULL;
    TRY(open_binary(work, name, &entry, &binary));
    elf_file_close(binary);
    return remove_entries(work, &entry);
}

static struct error *purge(struct work *work, const char *name)
{
    AUTO_FREE char *path = realpath(name, NULL);
    return remove_entries(work, &(struct cache_entry){.path = path ? path : name});
}

static void list(struct work *work)
{
    cache_entries entries = {0};
    binary_cache_list(work->search.cache, &work->strings, &entries);
    vec_each (entry, &entries)
        build_id_print(&work->out, &(struct build_id_entry){entry->path, entry->id, false});
    vec_deinit(&entries);
}

static struct error *list_missing(struct work *work, struct reading_settings *settings)
{
    struct reading reading;
    struct error *error = reading_open(&reading, settings);
    vec_each (entry, &reading.replay.recording.build_ids) {
        AUTO_FREE char *folder = binary_cache_path(&work->search, &entry->id, "");
        if (!error && folder && access(folder, R_OK) != 0)
            build_id_print(&work->out, entry);
    }
    return reading_close(&reading, error);
}

static struct error *do_all(struct work *work, struct settings *settings)
{
    struct error *error = NULL;
    if (!work->search.cache)
        return error_remedy(error_new("there is no cache, as HOME is not set"),
                            "Name one with --buildid-dir.");
    if (!settings->added.count && !settings->removed.count && !settings->purged.count &&
        !settings->purges_all && !settings->lists && !settings->missing)
        return error_remedy(error_usage("buildid-cache has nothing to do"),
                            "Give one of -a, -r, -p, -P, -l and -M.");
    vec_each (name, &settings->added)
        error = error_first(error, add(work, *name));
    vec_each (name, &settings->removed)
        error = error_first(error, remove_one(work, *name));
    vec_each (name, &settings->purged)
        error = error_first(error, purge(work, *name));
    if (settings->purges_all)
        error = error_first(error, remove_entries(work, NULL));
    if (settings->lists)
        list(work);
    if ((settings->reading.input.path = settings->missing))
        error = error_first(error, list_missing(work, &settings->reading));
    return error;
}

static struct error *run(char **arguments, UNUSED int *exit_code)
{
    struct settings settings = {.reading = READING_DEFAULTS};
    struct console console;
    console_init(&console);
    struct error *error =
        options_parse(&buildid_cache_command, command_words(arguments), &settings, NULL);
    AUTO_FREE char *cache = binary_cache_folder(settings.reading.input.cache);
    struct work work = {.settings = &settings,
                        .search = {.cache = cache, .diag = &console.diag},
                        .out.fd = STDOUT_FILENO,
                        .messages.fd = STDERR_FILENO};
    error = error ? error : do_all(&work, &settings);
    error = error_first(error, error_first(out_finish(&work.out), out_finish(&work.messages)));
    strpool_deinit(&work.strings);
    string_vec_deinit(&settings.added);
    string_vec_deinit(&settings.removed);
    string_vec_deinit(&settings.purged);
    console_deinit(&console);
    return error;
}

const struct command buildid_cache_command = {
    "buildid-cache",
    "Keep copies of binaries in perf's cache, for reading old recordings",
    NULL,
    {{options, 0}},
    run,
};

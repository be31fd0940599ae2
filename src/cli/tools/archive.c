#include <errno.h>
#include <ftw.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/printable.h"
#include "base/text.h"
#include "binary/elf/binary_cache.h"
#include "binary/elf/image.h"
#include "binary/kernel/kallsyms.h"
#include "cli/reading.h"
#include "pipeline/inject/sampled_code.h"

#define OPEN_FOLDERS 16

static struct error *add_kernel(const char *cache, const struct replay *replay,
                                const struct cache_entry *entry, const char **problem)
{
    AUTO_FREE char *cached = binary_cache_path(&replay->search, &entry->id, "kallsyms");
    struct build_id running = kernel_build_id();
    AUTO_CLOSE int fd = cached ? open(cached, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0 && build_id_equal(&entry->id, &running) && kernel_text_address())
        fd = open(KALLSYMS_LIVE, O_RDONLY | O_CLOEXEC);
    *problem = fd < 0 ? "it does not run here, or its addresses are hidden from you" : NULL;
    return fd < 0 ? NULL : binary_cache_add(cache, entry, "kallsyms", fd);
}

static struct error *add_module(const char *cache, struct replay *replay, struct module *module,
                                size_t *count)
{
    struct cache_entry entry = {sampled_code_build_id(replay, module), module->path};
    const char *problem = "it has no build id";
    struct image *image =
        entry.id.size ? file_modules_open(&replay->modules, module, &problem) : NULL;
    struct error *error = NULL;
    if (image) {
        image_find_debug_info(image);
        error = binary_cache_add_elf(cache, &entry, image->file, image->debug);
        problem = NULL;
    } else if (entry.id.size && module->key.kind == MODULE_KERNEL) {
        error = add_kernel(cache, replay, &entry, &problem);
    }
    image_destroy(image);
    if (problem)
        diag_warn(replay->search.diag, "%s is left out: %s", module->path, problem);
    *count += !problem;
    return error;
}

/* The folders at the top are named, as an entry for "." would set the mode of the user's cache. */
static struct error *pack(const char *folder, const char *archive)
{
    string_vec words = {0}, tops = {0};
    text_split(&words, "tar --force-local -cjf", " ");
    vec_push(&words, xstrdup(archive));
    vec_push(&words, xasprintf("--directory=%s", folder));
    text_split(&words, "-- .build-id", " ");
    file_list(&tops, "%s", folder);
    vec_each (top, &tops)
        vec_push(&words, *top);
    vec_push(&words, NULL);
    vec_deinit(&tops);
    pid_t child;
    int status = 0, failure = posix_spawnp(&child, "tar", NULL, NULL, words.items, environ);
    string_vec_deinit(&words);
    if (!failure && waitpid(child, &status, 0) == child && !status)
        return NULL;
    unlink(archive);
    return error_remedy(
        error_new("cannot make %s: %s", archive, failure ? "tar cannot be run" : "tar has failed"),
        "It takes tar, bzip2 and room for the binaries.");
}

static struct error *fill_and_pack(struct replay *replay, const char *folder, const char *archive)
{
    module_list sampled = {0};
    size_t count = 0;
    sampled_code_read(replay, NULL, &sampled);
    struct error *error = replay_error(replay);
    vec_each (module, &sampled) {
        enum module_kind kind = (*module)->key.kind;
        if (!error && (kind == MODULE_FILE || kind == MODULE_VDSO || kind == MODULE_KERNEL))
            error = add_module(folder, replay, *module, &count);
    }
    vec_deinit(&sampled);
    TRY(error);
    return count ? pack(folder, archive)
                 : error_new("%s has no samples in a binary that is here", replay->file.name);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *place)
{
    return remove(path);
}

static struct error *archive(struct reading *reading, const char *path)
{
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    AUTO_FREE char *name = xasprintf("%.*s.tar.bz2", (int)length, path);
    AUTO_FREE char *folder = xasprintf("%s.XXXXXX", name);
    if (!mkdtemp(folder))
        return error_new("cannot write beside %s: %s", path, strerror(errno));
    struct error *error = fill_and_pack(&reading->replay, folder, name);
    nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    TRY(error);
    buffer_text(&reading->out.text,
                "Take the recording along with this, and unpack it there:\n\n$ tar xvf ");
    text_quote_command(&reading->out.text, &name, 1);
    out_line(&reading->out, " -C ~/.debug");
    return NULL;
}

static const struct option rows[] = {
    LACKING(0, "all", NULL,
            "it packs only the binaries. Take the recording along as a second file."),
    LACKING(0, "unpack", NULL, "it only packs. Use 'tar xf FILE.tar.bz2 -C ~/.debug'."),
    LACKING(0, "exclude-buildids", "FILE",
            "it packs every sampled binary. Remove some afterwards with 'ferv buildid-cache -r'."),
    {0},
};

static struct error *run(char **arguments, UNUSED int *exit_code)
{
    struct reading_settings settings = READING_DEFAULTS;
    struct reading reading;
    char **names = NULL;
    TRY(options_parse_mixed(&archive_command, command_words(arguments), &settings, &names));
    if (names && names[1])
        return error_usage("archive takes one recording");
    settings.input.path = names ? names[0] : settings.input.path;
    if (text_equal(settings.input.path, "-"))
        return error_usage("archive takes a file, after which the archive is named");
    struct error *error = reading_open(&reading, &settings);
    return reading_close(&reading, error ? error : archive(&reading, settings.input.path));
}

const struct command archive_command = {
    "archive", "Pack a recording's binaries into FILE.tar.bz2, for perf's cache on another machine",
    "[FILE]",  {{input_options, offsetof(struct reading_settings, input)}, {rows, 0}},
    run,
};

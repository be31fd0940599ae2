#include "analysis/code/source_text.h"

#include <limits.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"

#define MAX_SOURCE_SIZE (64 * MIB)

static void read_lines(struct source_files *files, struct source_file *file, int fd)
{
    AUTO_BUFFER bytes = {0};
    file_read_rest(fd, &bytes);
    text_lines_split(&file->lines, &files->strings, &bytes);
}

/* A binary or a recording may name any file, and what is shown here may end up in a shared page. */
static bool looks_like_source(int fd)
{
    static const char endings[] = " c h cc hh cpp hpp cxx hxx c++ h++ tcc ipp inl inc def cppm ixx "
                                  "s asm m mm rs go d zig swift f f90 f95 f03 f08 for "
                                  "adb ads pas pp hs ml nim v odin cr jl cu cuh y l ll yy rl pyx "
                                  "pxd java kt scala js mjs cjs ts py rb php lua ";
    char link[32], path[PATH_MAX] = {0};
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    const char *dot =
        readlink(link, path, sizeof(path) - 1) > 0 ? strrchr(path_base(path), '.') : NULL;
    AUTO_FREE char *ending = dot && dot[1] ? xasprintf(" %s ", dot + 1) : NULL;
    return (ending && strcasestr(endings, ending)) || strstr(path, "/include/");
}

static int open_source(const char *path, struct file_identity *identity)
{
    AUTO_CLOSE int fd = file_open_confined(ROOT_OWN, path);
    bool is_usable = fd >= 0 && file_identity_read(fd, identity) && identity->size &&
                     identity->size <= MAX_SOURCE_SIZE && looks_like_source(fd);
    return is_usable ? fd_take(&fd) : -1;
}

static const char *without_folders(const char *path, u64 count)
{
    for (path += strspn(path, "/"); count && strchr(path, '/'); count--)
        path = strchr(path, '/') + 1;
    return path;
}

/* The user's places come first. The last is where it was compiled, unless a prefix replaces that.
 */
static void list_places(const struct source_search *search, const char *path, bool is_foreign,
                        string_vec *places)
{
    for (size_t i = 0; search && i < search->folders.count; i++) {
        for (const char *tail = without_folders(path, 0);; tail = without_folders(tail, 1)) {
            vec_push(places, xasprintf("%s/%s", search->folders.items[i], tail));
            if (!strchr(tail, '/'))
                break;
        }
    }
    if (search && search->prefix)
        vec_push(places, xasprintf("%s/%s", search->prefix, without_folders(path, search->strip)));
    else if (!is_foreign)
        vec_push(places, xstrdup(path));
}

static void load(struct source_files *files, struct source_file *file, const struct module *module)
{
    string_vec places = {0};
    struct file_identity identity;
    AUTO_CLOSE int fd = -1;
    const char *place = NULL;
    list_places(files->search, file->key.path, module->is_foreign, &places);
    for (size_t i = 0; i < places.count && fd < 0; i++)
        fd = open_source(place = places.items[i], &identity);
    bool is_newer = fd >= 0 && file->key.build_date && identity.mtime > file->key.build_date;
    /* Any fresh copy is newer than the binary, so the user's is shown all the same. */
    bool is_users = place && !text_equal(place, file->key.path);
    if (fd < 0)
        file->problem = strpool_printf(
            &files->strings, "the source file %s %s. Say where it is with --source-dir.",
            place ? place : file->key.path,
            place ? "cannot be read, or is no source code" : "lies in another root than this one");
    else if (is_newer)
        file->problem = strpool_printf(
            &files->strings,
            is_users
                ? "%s is newer than %s: check that it is the same version."
                : "%s has changed since %s was built, so its line numbers may no longer match.",
            place, module->label);
    if (fd >= 0 && (!is_newer || is_users))
        read_lines(files, file, fd);
    file->has_changed = is_newer;
    string_vec_deinit(&places);
}

/* Nothing tells whether the file at a script's path is still the one that ran. */
static void load_script(struct source_files *files, struct source_file *file,
                        const struct module *module)
{
    string_vec places = {0};
    AUTO_CLOSE int fd = -1;
    vec_each (line, &module->source)
        vec_push(&file->lines, *line);
    if (!file->lines.count)
        list_places(files->search, file->key.path, true, &places);
    for (size_t i = 0; i < places.count && fd < 0; i++)
        fd = open_source(places.items[i], &(struct file_identity){0});
    if (fd >= 0)
        read_lines(files, file, fd);
    if (*file->key.path == '<')
        file->problem =
            strpool_printf(&files->strings, "%s is no file, so it has no source.", file->key.path);
    else if (!file->lines.count)
        file->problem = strpool_printf(
            &files->strings,
            "the source of %s was not kept: it could not be read, it changed after the program "
            "started, the recorder was killed, or --no-source was given. Say where it is with "
            "--source-dir.",
            file->key.path);
    string_vec_deinit(&places);
}

static const struct module *script_behind(const struct source_files *files, const char *path,
                                          const struct module *module)
{
    if (files->modules && module->key.kind == MODULE_JIT)
        vec_each (entry, &files->modules->entries)
            if (module_is_script(entry->module) && text_equal(entry->module->path, path))
                return entry->module;
    return module;
}

const struct source_file *source_files_get(struct source_files *files, const char *path,
                                           const struct module *module)
{
    module = script_behind(files, path, module);
    bool is_script = module->key.kind == MODULE_INTERPRETED;
    struct source_file wanted = {.key = {strpool_add(&files->strings, path),
                                         is_script ? module->source_hash : module->identity.mtime}};
    bool is_new;
    struct source_file *file = table_add(&files->files, wanted.key, &is_new);
    if (is_new)
        (is_script ? load_script : load)(files, file, module);
    return file;
}

void source_files_init(struct source_files *files, const struct source_search *search)
{
    *files = (struct source_files){.search = search};
}

void source_files_deinit(struct source_files *files)
{
    vec_each (file, &files->files)
        vec_deinit(&file->lines);
    table_deinit(&files->files);
    strpool_deinit(&files->strings);
}

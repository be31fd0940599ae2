#include "capture/probes/binaries.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/elf/binary_cache.h"
#include "binary/elf/debug_search.h"
#include "capture/process/proc.h"

#define USUAL_FOLDERS                                                                              \
    "/usr/lib64:/usr/lib/x86_64-linux-gnu:/usr/lib/aarch64-linux-gnu:/usr/lib:/lib64:/lib"
#define CACHE_MAGIC "glibc-ld.so.cache1.1"
#define CACHE_HEADER_SIZE 48
#define CACHE_ENTRY_SIZE 24

static const char *environment(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

/* The paths in the loader's cache, whose strings are found by their distance from its header. */
static void list_known_libraries(string_vec *paths)
{
    AUTO_CLOSE int fd = open("/etc/ld.so.cache", O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER bytes = {0};
    const u8 *start = fd >= 0 && file_read_rest(fd, &bytes) && bytes.count
                          ? memmem(bytes.items, bytes.count, CACHE_MAGIC, strlen(CACHE_MAGIC))
                          : NULL;
    if (!start)
        return;
    struct cursor all = cursor_over(start, bytes.count - (size_t)(start - bytes.items), false);
    struct cursor header = cursor_from(all, strlen(CACHE_MAGIC));
    struct cursor entries = cursor_from(all, CACHE_HEADER_SIZE);
    for (u32 left = cursor_u32(&header); left && !entries.failed; left--) {
        struct cursor entry = cursor_slice(&entries, CACHE_ENTRY_SIZE);
        cursor_u64(&entry); /* its flags and its name */
        struct cursor path = cursor_from(all, cursor_u32(&entry));
        vec_push(paths, xstrdup(cursor_string(&path)));
    }
}

static void add_in_folders(string_vec *candidates, const char *folders, const char *origin,
                           const char *name)
{
    string_vec list = {0};
    text_split(&list, folders, ":");
    vec_each (folder, &list) {
        size_t skip = text_starts(*folder, "$ORIGIN")     ? strlen("$ORIGIN")
                      : text_starts(*folder, "${ORIGIN}") ? strlen("${ORIGIN}")
                                                          : 0;
        vec_push(candidates, xasprintf("%s%s/%s", skip ? origin : "", *folder + skip, name));
    }
    string_vec_deinit(&list);
}

static void add_system_libraries(string_vec *candidates, const string_vec *known, const char *name)
{
    vec_each (path, known)
        if (text_equal(path_base(*path), name))
            vec_push(candidates, xstrdup(*path));
    add_in_folders(candidates, USUAL_FOLDERS, "", name);
}

char *binaries_find(const char *name)
{
    string_vec candidates = {0}, known = {0};
    char *found = NULL;
    vec_push(&candidates, path_find_program(name));
    if (!strchr(name, '/')) {
        add_in_folders(&candidates, ".:" USUAL_FOLDERS, "", name);
        list_known_libraries(&known);
        add_system_libraries(&candidates, &known, name);
    }
    for (size_t i = 0; i < candidates.count && !found; i++)
        found = realpath(candidates.items[i], NULL);
    string_vec_deinit(&candidates);
    string_vec_deinit(&known);
    return found ? found : xstrdup(name);
}

/* Takes `path`, which may be NULL. */
static void add_once(string_vec *paths, char *path)
{
    if (path && !string_vec_contains(paths, path))
        vec_push(paths, path);
    else
        free(path);
}

static struct elf_file *open_binary(const char *path)
{
    return elf_file_open(file_open_confined(ROOT_OWN, path), path);
}

struct needs {
    VEC(const char *) names;
    const char *before, *after; /* its own folders, before and after LD_LIBRARY_PATH */
};

static void read_needs(const struct elf_file *file, struct needs *needs)
{
    struct elf_section section = elf_file_section(file, ".dynamic");
    Elf_Data *data = elf_section_data(section);
    GElf_Dyn entry;
    for (int i = 0; data && gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
        const char *text = elf_strptr(file->elf, section.header.sh_link, entry.d_un.d_val);
        if (text && entry.d_tag == DT_NEEDED)
            vec_push(&needs->names, text);
        else if (text && entry.d_tag == DT_RPATH)
            needs->before = text;
        else if (text && entry.d_tag == DT_RUNPATH)
            needs->after = text;
    }
}

static char *find_library(const struct elf_file *user, const struct needs *needs,
                          const string_vec *known, const char *name)
{
    if (strchr(name, '/'))
        return realpath(name, NULL);
    AUTO_FREE char *origin = path_folder(user->path);
    string_vec candidates = {0};
    char *found = NULL;
    add_in_folders(&candidates, *needs->after ? "" : needs->before, origin, name);
    add_in_folders(&candidates, environment("LD_LIBRARY_PATH"), origin, name);
    add_in_folders(&candidates, needs->after, origin, name);
    add_system_libraries(&candidates, known, name);
    for (size_t i = 0; i < candidates.count && !found; i++) {
        struct elf_file *file = open_binary(candidates.items[i]);
        if (file && file->header.e_machine == user->header.e_machine)
            found = realpath(candidates.items[i], NULL);
        elf_file_close(file);
    }
    string_vec_deinit(&candidates);
    return found;
}

/* The words of its #! line, so that both env and what that runs are found. */
static void add_interpreter(const char *path, string_vec *paths)
{
    AUTO_CLOSE int fd = file_open_confined(ROOT_OWN, path);
    char line[256] = "";
    string_vec words = {0};
    file_read_at(fd, line, sizeof(line) - 1, 0);
    line[strcspn(line, "\n")] = '\0';
    if (text_starts(line, "#!"))
        text_split(&words, line + strlen("#!"), " \t");
    vec_each (word, &words) {
        AUTO_FREE char *program = path_find_program(*word);
        add_once(paths, realpath(program, NULL));
    }
    string_vec_deinit(&words);
}

/* NULL if it names none. The caller frees. */
static char *find_loader(const struct elf_file *file)
{
    const GElf_Phdr *segment = elf_file_segment(file, PT_INTERP);
    char path[PATH_MAX] = "";
    if (segment)
        file_read_at(file->fd, path, MIN(segment->p_filesz, sizeof(path) - 1), segment->p_offset);
    return realpath(path, NULL);
}

static void add_needed(const char *path, const string_vec *known, string_vec *paths)
{
    struct elf_file *file = open_binary(path);
    if (!file) {
        add_interpreter(path, paths);
        return;
    }
    struct needs needs = {.before = "", .after = ""};
    read_needs(file, &needs);
    add_once(paths, find_loader(file));
    vec_each (name, &needs.names)
        add_once(paths, find_library(file, &needs, known, *name));
    vec_deinit(&needs.names);
    elf_file_close(file);
}

void binaries_of_program(const char *path, string_vec *paths)
{
    string_vec known = {0};
    size_t first = paths->count;
    add_once(paths, realpath(path, NULL));
    if (paths->count > first)
        list_known_libraries(&known);
    for (size_t i = first; i < paths->count; i++)
        add_needed(paths->items[i], &known, paths);
    string_vec_deinit(&known);
}

/* Any word may name the program that matters, as in: env A=1 sh -c 'cd x; python3 y'. */
static void add_command(char *const *command, string_vec *paths)
{
    string_vec words = {0};
    for (char *const *word = command; *word; word++) {
        vec_push(&words, xstrdup(*word));
        if (strpbrk(*word, " \t\n;&|="))
            text_split(&words, *word, " \t\n;&|=()'\"");
    }
    text_split(&words, environment("LD_PRELOAD"), ": ");
    vec_each (word, &words) {
        AUTO_FREE char *program = path_find_program(*word);
        binaries_of_program(program, paths);
    }
    string_vec_deinit(&words);
}

/* A file that has been replaced, or is a container's, is reached through the process. */
static char *path_of_map(i32 pid, const struct record_mmap *map)
{
    struct stat mapped, named;
    AUTO_FREE char *link = xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, map->start,
                                     map->start + map->size);
    if (stat(link, &mapped) != 0 ||
        (stat(map->path, &named) == 0 && named.st_dev == mapped.st_dev &&
         named.st_ino == mapped.st_ino))
        return xstrdup(map->path);
    return TAKE(link);
}

static void add_process(i32 pid, string_vec *paths)
{
    struct proc_maps maps;
    if (!proc_maps_open(&maps, pid))
        return;
    for (struct record_mmap map; proc_maps_next(&maps, &map);)
        if (map.inode && *map.path == '/' && (map.protection & PROT_EXEC))
            add_once(paths, path_of_map(pid, &map));
    free(maps.text);
}

void binaries_of_target(const struct target *target, string_vec *paths)
{
    i32_vec pids = {0};
    if (target_is_cpu_wide(target))
        proc_list_processes(&pids);
    else
        target_list_processes(target, &pids);
    if (target->command && !target_is_attached(target))
        add_command(target->command, paths);
    vec_each (pid, &pids)
        add_process(*pid, paths);
    vec_deinit(&pids);
}

void binaries_of_cache(string_vec *paths)
{
    AUTO_FREE char *cache = binary_cache_folder(NULL);
    struct strpool strings = {0};
    cache_entries entries = {0};
    if (cache)
        binary_cache_list(cache, &strings, &entries);
    vec_each (entry, &entries)
        add_once(paths, realpath(entry->path, NULL));
    vec_deinit(&entries);
    strpool_deinit(&strings);
}

void binaries_installed(string_vec *paths)
{
    string_vec folders = {0}, all = {0};
    list_known_libraries(&all);
    text_split(&folders, environment("PATH"), ":");
    vec_each (folder, &folders) {
        string_vec names = {0};
        file_list(&names, "%s", *folder);
        vec_each (name, &names)
            vec_push(&all, xasprintf("%s/%s", *folder, *name));
        string_vec_deinit(&names);
    }
    vec_each (path, &all)
        add_once(paths, realpath(*path, NULL));
    string_vec_deinit(&folders);
    string_vec_deinit(&all);
}

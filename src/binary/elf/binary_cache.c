#include "binary/elf/binary_cache.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"

#define UP "../.."

/* The caller frees. A path from a recording must not lead out of the cache. */
static char *place_of(const struct cache_entry *entry)
{
    AUTO_BUFFER place = {0};
    string_vec names = {0};
    text_split(&names, entry->path, "/");
    vec_each (name, &names)
        buffer_printf(&place, "/%s", text_equal(*name, "..") ? "__" : *name);
    string_vec_deinit(&names);
    return xasprintf("%s/%s", buffer_as_text(&place), build_id_format(&entry->id).text);
}

static char *link_of(const char *cache, const struct build_id *id)
{
    struct build_id_text hex = build_id_format(id);
    return xasprintf("%s/.build-id/%.2s/%s", cache, hex.text, hex.text + 2);
}

static void make_folders_for(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0755); /* what cannot be made, the caller then cannot write to */
    }
}

/* A copy, and not perf's hard link, which changes when the binary is overwritten. */
struct error *binary_cache_add(const char *cache, const struct cache_entry *entry, const char *name,
                               int fd)
{
    AUTO_FREE char *place = place_of(entry);
    AUTO_FREE char *path = xasprintf("%s%s/%s", cache, place, name);
    AUTO_FREE char *temporary = xasprintf("%s.XXXXXX", path);
    AUTO_FREE char *link = link_of(cache, &entry->id);
    AUTO_FREE char *target = xasprintf(UP "%s", place);
    make_folders_for(path);
    make_folders_for(link);
    AUTO_CLOSE int copy = mkostemp(temporary, O_CLOEXEC);
    struct stat status;
    /* Kernel addresses are for their reader alone. */
    if (copy >= 0 && file_copy_rest(fd, copy) && fstat(fd, &status) == 0 &&
        (text_equal(name, "kallsyms") || fchmod(copy, (status.st_mode & 0755) | 0600) == 0) &&
        rename(temporary, path) == 0 && (unlink(link) == 0 || errno == ENOENT) &&
        symlink(target, link) == 0)
        return NULL;
    struct error *error = error_new("cannot write %s: %s", path, strerror(errno));
    unlink(temporary);
    return error;
}

static struct error *add_file(const char *cache, const struct cache_entry *entry, const char *name,
                              const struct elf_file *file)
{
    if (lseek(file->fd, 0, SEEK_SET) < 0)
        return error_new("cannot read %s: %s", file->path, strerror(errno));
    return binary_cache_add(cache, entry, name, file->fd);
}

struct error *binary_cache_add_elf(const char *cache, const struct cache_entry *entry,
                                   const struct elf_file *binary, const struct elf_file *debug)
{
    TRY(add_file(cache, entry, text_equal(entry->path, "[vdso]") ? "vdso" : "elf", binary));
    return debug && debug != binary ? add_file(cache, entry, "debug", debug) : NULL;
}

struct error *binary_cache_remove(const char *cache, const struct cache_entry *entry)
{
    AUTO_FREE char *place = place_of(entry);
    AUTO_FREE char *folder = xasprintf("%s%s", cache, place);
    AUTO_FREE char *link = link_of(cache, &entry->id);
    string_vec names = {0};
    file_list(&names, "%s", folder);
    vec_each (name, &names) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, *name);
        unlink(path);
    }
    string_vec_deinit(&names);
    if ((remove(folder) != 0 && errno != ENOENT) || unlink(link) != 0)
        return error_new("cannot remove %s: %s", folder, strerror(errno));
    return NULL;
}

static bool parse_id(const char *hex, struct build_id *id)
{
    size_t length = strlen(hex);
    if (!length || length % 2 || length > 2 * BUILD_ID_MAX || hex[strspn(hex, "0123456789abcdef")])
        return false;
    *id = (struct build_id){.size = (u8)(length / 2)};
    for (size_t i = 0; i < id->size; i++)
        id->bytes[i] = (u8)strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
    return true;
}

static void list_folder(const char *cache, const char *start, struct strpool *strings,
                        cache_entries *entries)
{
    string_vec names = {0};
    file_list(&names, "%s/.build-id/%s", cache, start);
    vec_each (name, &names) {
        AUTO_FREE char *hex = xasprintf("%s%s", start, *name);
        AUTO_FREE char *link = xasprintf("%s/.build-id/%s/%s", cache, start, *name);
        AUTO_FREE char *target = file_read_link(link);
        struct build_id id;
        if (!target || !text_starts(target, UP "/") || !parse_id(hex, &id))
            continue;
        AUTO_FREE char *path = path_folder(target + strlen(UP));
        vec_push(entries,
                 (struct cache_entry){id, strpool_add(strings, path + text_starts(path, "/["))});
    }
    string_vec_deinit(&names);
}

void binary_cache_list(const char *cache, struct strpool *strings, cache_entries *entries)
{
    string_vec starts = {0};
    file_list(&starts, "%s/.build-id", cache);
    vec_each (start, &starts)
        list_folder(cache, *start, strings, entries);
    string_vec_deinit(&starts);
}

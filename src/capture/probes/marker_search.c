#include "capture/probes/marker_search.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/elf/entry_points.h"
#include "binary/elf/markers.h"
#include "capture/probes/operands.h"

struct variable_search {
    struct elf_file *file;
    const struct marker *marker;
    const char *name;
    u64 address;
};

/* Stops at a second one, as static variables may share a name. */
static bool is_ambiguous(void *context, const GElf_Sym *entry, const char *name)
{
    struct variable_search *search = context;
    if (GELF_ST_TYPE(entry->st_info) != STT_OBJECT || entry->st_shndx == SHN_UNDEF ||
        !text_equal(name, search->name))
        return false;
    bool differs = search->address && search->address != entry->st_value;
    search->address = entry->st_value;
    return differs;
}

static bool find_variable(void *context, const char *name, u64 *distance)
{
    struct variable_search *search = context;
    search->name = name;
    search->address = 0;
    bool is_unsure = elf_file_visit_symbols(search->file, is_ambiguous, search);
    if (!search->address) {
        struct elf_file *debug = debug_file_find(
            (struct search_site){&(struct debug_search){0}, ROOT_OWN}, search->file);
        is_unsure = elf_file_visit_symbols(debug, is_ambiguous, search);
        elf_file_close(debug);
    }
    *distance = search->address - search->marker->address + search->marker->offset;
    return search->address && !is_unsure;
}

static void add_site(struct elf_file *file, const struct marker *marker, struct probe_event *event)
{
    vec_each (known, &event->sites) /* the linker may have folded two functions into one */
        if (known->offset == marker->offset && text_equal(known->path, file->path))
            return;
    struct variable_search variables = {.file = file, .marker = marker};
    struct probe_site site = {
        .path = xstrdup(file->path), .offset = marker->offset, .semaphore = marker->semaphore};
    operands_translate(&(struct operand_setting){file->header.e_machine, find_variable, &variables},
                       marker->operands, &site);
    vec_push(&event->sites, site);
}

typedef VEC(struct stat) seen_files;

/* Two paths to one file would count each hit twice. */
static bool is_new(seen_files *seen, int fd)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return false;
    vec_each (known, seen)
        if (known->st_dev == file.st_dev && known->st_ino == file.st_ino)
            return false;
    vec_push(seen, file);
    return true;
}

void markers_search(const string_vec *paths, const char *pattern, probe_events *events)
{
    seen_files seen = {0};
    vec_each (path, paths) {
        struct elf_file *file = elf_file_open(file_open_confined(ROOT_OWN, *path), *path);
        marker_list markers = {0};
        if (file && is_new(&seen, file->fd))
            markers_read(file, &markers);
        vec_each (marker, &markers)
            if (fnmatch(pattern, marker->name, 0) == 0)
                add_site(file, marker, probe_events_get(events, marker->name));
        markers_deinit(&markers);
        elf_file_close(file);
    }
    probe_events_sort(events);
    vec_deinit(&seen);
}

/* The library that a provider is named after, as libc.so.6 is for sdt_libc, if it has no markers.
 */
static const char *find_bare_library(const string_vec *paths, const probe_events *all,
                                     const char *pattern)
{
    const char *provider = pattern + strlen(MARKER_PREFIX), *found = NULL;
    AUTO_FREE char *start = xasprintf("%.*s.so", (int)strcspn(provider, ":"), provider);
    vec_each (path, paths)
        found = !found && text_starts(path_base(*path), start) ? *path : found;
    vec_each (event, all)
        vec_each (site, &event->sites)
            found = found && text_equal(site->path, found) ? NULL : found;
    return found;
}

struct error *markers_missing(const string_vec *paths, const char *pattern, const char *where)
{
    probe_events all = {0};
    struct nearest nearest;
    nearest_init(&nearest, pattern);
    markers_search(paths, "*", &all);
    vec_each (event, &all)
        nearest_offer(&nearest, event->name);
    AUTO_FREE char *suggestion = nearest_finish(&nearest, "");
    const char *bare = find_bare_library(paths, &all, pattern);
    probe_events_deinit(&all);
    if (bare)
        return error_remedy(
            error_usage("there is no marker %s: %s was built without USDT markers", pattern, bare),
            "Probe a function instead, with -e probe:%s:FUNCTION.", path_base(bare));
    return error_remedy(
        error_usage("there is no marker %s in %s", pattern, where),
        "%s'ferv list -x PROGRAM sdt' shows those of a program. One that is started "
        "or loaded later is found after 'ferv buildid-cache --add FILE'.",
        suggestion);
}

struct error *marker_read_string(struct probe_event *event, const char *argument)
{
    bool is_there = false;
    vec_each (site, &event->sites)
        vec_each (value, &site->values) {
            if (!value->fetch || !text_equal(value->name, argument))
                continue;
            AUTO_FREE char *pointer = value->fetch;
            free(value->type);
            value->fetch = xasprintf("+0(%s)", pointer);
            value->type = xstrdup("string");
            is_there = true;
        }
    return is_there ? NULL : error_usage("%s has no %s that can be fetched", event->name, argument);
}

void markers_align(struct probe_event *event, const struct diag *diag)
{
    string_vec dropped = {0};
    probe_event_align(event, &dropped);
    AUTO_FREE char *names = text_list_briefly(&dropped);
    if (dropped.count)
        diag_warn(diag, "%s is without %s, which the kernel cannot fetch%s", event->name, names,
                  event->sites.count > 1 ? " alike at all its sites" : "");
    string_vec_deinit(&dropped);
}

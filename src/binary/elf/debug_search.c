#include "binary/elf/debug_search.h"

#include <elfutils/libdwelf.h>
#include <libdeflate.h>
#include <lzma.h>

#include "base/file.h"
#include "binary/elf/debuginfod.h"

#define GLOBAL_FOLDER "/usr/lib/debug"
#define MINI_DEBUG_MAX_SIZE (256 * MIB)

int search_site_open(struct search_site site, const char *path)
{
    if (!site.search->symfs)
        return file_open_confined(site.root, path);
    AUTO_FREE char *moved = xasprintf("%s/%s", site.search->symfs, path);
    return file_open_confined(ROOT_OWN, moved);
}

/* Takes `fd`. Returns the file if it has this id (or `id` is empty), and says why not otherwise. */
static struct elf_file *accept_file(const struct debug_search *search, int fd, const char *path,
                                    const struct build_id *id)
{
    if (fd < 0)
        return NULL;
    struct elf_file *file = elf_file_open(fd, path);
    if (!file || elf_file_is_damaged(file))
        diag_warn(search->diag, "ignoring %s: it is damaged or not an ELF file", path);
    else if (id->size && !build_id_equal(id, &file->identity.build_id))
        diag_warn(search->diag,
                  "ignoring %s: it is from another build (the build id does not match)", path);
    else
        return file;
    elf_file_close(file);
    return NULL;
}

static struct elf_file *refuse(struct elf_file *binary, const char *path)
{
    if (binary && !binary->refused_debug_file)
        binary->refused_debug_file = xstrdup(path);
    return NULL;
}

/* The same for the debug file of `binary`, which may be NULL. */
static struct elf_file *accept_debug_file(struct search_site site, struct elf_file *binary, int fd,
                                          const char *path, const struct build_id *id)
{
    struct elf_file *file = accept_file(site.search, fd, path, id);
    return file || fd < 0 ? file : refuse(binary, path);
}

static struct elf_file *find_by_build_id(struct search_site site, struct elf_file *binary,
                                         const struct build_id *id)
{
    if (!id->size)
        return NULL;
    struct build_id_text hex = build_id_format(id);
    AUTO_FREE char *path =
        xasprintf(GLOBAL_FOLDER "/.build-id/%.2s/%s.debug", hex.text, hex.text + 2);
    int fd = search_site_open(site, path);
    return accept_debug_file(site, binary, fd >= 0 ? fd : file_open_confined(ROOT_OWN, path), path,
                             id);
}

char *binary_cache_folder(const char *given)
{
    const char *chosen = given ? given : getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
    return chosen && *chosen ? xstrdup(chosen) : home ? xasprintf("%s/.debug", home) : NULL;
}

char *binary_cache_path(const struct debug_search *search, const struct build_id *id,
                        const char *name)
{
    if (!search->cache || !id->size)
        return NULL;
    struct build_id_text hex = build_id_format(id);
    return xasprintf("%s/.build-id/%.2s/%s/%s", search->cache, hex.text, hex.text + 2, name);
}

struct elf_file *binary_find_cached(const struct debug_search *search, const struct build_id *id,
                                    const char *name, const char *path)
{
    AUTO_FREE char *cached = binary_cache_path(search, id, name);
    /* The cache holds hard links, which change when the original is overwritten. */
    struct elf_file *file =
        cached ? elf_file_open(file_open_confined(ROOT_OWN, cached), path) : NULL;
    if (file && !build_id_equal(id, &file->identity.build_id))
        elf_file_close(TAKE(file));
    return file;
}

static u32 checksum_of(int fd)
{
    AUTO_FREE u8 *block = xalloc(MIB);
    u32 sum = 0;
    for (size_t offset = 0, size; (size = file_read_at(fd, block, MIB, offset)); offset += size)
        sum = libdeflate_crc32(sum, block, size);
    return sum;
}

static struct elf_file *try_link(struct search_site site, struct elf_file *binary, const char *path,
                                 u32 checksum)
{
    struct file_identity identity;
    AUTO_CLOSE int fd = search_site_open(site, path);
    if (fd < 0 || !file_identity_read(fd, &identity) || identity.inode == binary->identity.inode)
        return NULL;
    if (checksum_of(fd) != checksum) {
        diag_warn(site.search->diag,
                  "ignoring the debug file %s: its checksum does not match %s, so it is damaged "
                  "or from another build",
                  path, binary->path);
        return refuse(binary, path);
    }
    return accept_debug_file(site, binary, fd_take(&fd), path, &(struct build_id){0});
}

static struct elf_file *find_by_link(struct search_site site, struct elf_file *binary)
{
    static const char *const places[][2] = {{"", ""}, {"", "/.debug"}, {GLOBAL_FOLDER, ""}};
    GElf_Word checksum = 0;
    const char *name = dwelf_elf_gnu_debuglink(binary->elf, &checksum);
    AUTO_FREE char *folder = path_folder(binary->path);
    struct elf_file *file = NULL;
    for (size_t i = 0; name && !file && i < ARRAY_SIZE(places); i++) {
        AUTO_FREE char *path =
            xasprintf("%s%s%s/%s", places[i][0], folder, places[i][1], path_base(name));
        file = try_link(site, binary, path, checksum);
    }
    return file;
}

/* Older distributions repeat the binary's path under the global folder. */
static struct elf_file *find_by_path(struct search_site site, struct elf_file *binary)
{
    static const char *const endings[] = {".debug", ""};
    const struct build_id *id = &binary->identity.build_id;
    struct elf_file *file = NULL;
    for (size_t i = 0; id->size && !file && i < ARRAY_SIZE(endings); i++) {
        AUTO_FREE char *path = xasprintf(GLOBAL_FOLDER "%s%s", binary->path, endings[i]);
        file = accept_debug_file(site, binary, search_site_open(site, path), path, id);
    }
    return file;
}

struct elf_file *debug_file_find(struct search_site site, struct elf_file *binary)
{
    const struct build_id *id = &binary->identity.build_id;
    struct elf_file *file = find_by_build_id(site, binary, id);
    if (!file)
        file = elf_file_section(binary, ".gnu_debuglink").handle ? find_by_link(site, binary)
                                                                 : find_by_path(site, binary);
    return file ? file : binary_find_cached(site.search, id, "debug", binary->path);
}

static struct elf_file *download(const struct debug_search *search, enum debuginfod_kind kind,
                                 const struct build_id *id, const char *path)
{
    if (!search->debuginfod || !id->size)
        return NULL;
    AUTO_FREE char *cached = NULL;
    int fd = debuginfod_fetch(search->debuginfod, kind, id, path_base(path), &cached);
    return accept_file(search, fd, kind == DEBUGINFOD_BINARY ? path : cached, id);
}

struct elf_file *debug_file_download(struct search_site site, struct elf_file *binary)
{
    return download(site.search, DEBUGINFOD_DEBUG_FILE, &binary->identity.build_id, binary->path);
}

struct elf_file *binary_download(const struct debug_search *search, const struct build_id *id,
                                 const char *path)
{
    return download(search, DEBUGINFOD_BINARY, id, path);
}

struct elf_file *debug_file_find_shared(struct search_site site, const struct elf_file *debug,
                                        const char *name, const struct build_id *id)
{
    AUTO_FREE char *folder = path_folder(debug->path);
    AUTO_FREE char *path = name[0] == '/' ? xstrdup(name) : xasprintf("%s/%s", folder, name);
    struct elf_file *file = accept_file(site.search, search_site_open(site, path), path, id);
    if (!file)
        file = find_by_build_id(site, NULL, id);
    return file ? file : download(site.search, DEBUGINFOD_DEBUG_FILE, id, name);
}

static bool unpack_xz(const Elf_Data *data, buffer *bytes)
{
    lzma_stream stream = {.next_in = data->d_buf, .avail_in = data->d_size};
    lzma_ret status = lzma_stream_decoder(&stream, MINI_DEBUG_MAX_SIZE, 0);
    while (status == LZMA_OK && bytes->count < MINI_DEBUG_MAX_SIZE) {
        stream.next_out = buffer_append(bytes, 64 * KIB);
        stream.avail_out = 64 * KIB;
        status = lzma_code(&stream, LZMA_FINISH);
        bytes->count -= stream.avail_out;
    }
    lzma_end(&stream);
    return status == LZMA_STREAM_END;
}

struct elf_file *debug_file_unpack_mini(const struct debug_search *search, struct elf_file *binary)
{
    const Elf_Data *data = elf_section_data(elf_file_section(binary, ".gnu_debugdata"));
    if (!data)
        return NULL;
    AUTO_BUFFER bytes = {0};
    struct elf_file *file = unpack_xz(data, &bytes)
                                ? elf_file_from_bytes(bytes.items, bytes.count, binary->path)
                                : NULL;
    if (!file)
        diag_warn(search->diag, "the MiniDebugInfo in %s is damaged", binary->path);
    return file;
}

#include "formats/packaging.h"

#include "base/text.h"

struct packaging {
    const char *magic;
    size_t size, offset;
    const char *description;
    const char *of_file, *of_stream; /* commands that unpack it to standard output */
    bool has_members;
};

#define MAGIC(text) text, sizeof(text) - 1

static const struct packaging packagings[] = {
    {MAGIC("\x1f\x8b"), 0, "compressed with gzip", "gzip -dc", "gzip -dc", false},
    {MAGIC("\x28\xb5\x2f\xfd"), 0, "compressed with zstd", "zstd -dcf", "zstd -dc", false},
    {MAGIC("\x50\x2a\x4d\x18"), 0, "compressed with zstd", "zstd -dcf", "zstd -dc",
     false}, /* pzstd */
    {MAGIC("\3757zXZ"), 0, "compressed with xz", "xz -dc", "xz -dc", false},
    {MAGIC("\x5d\0\0"), 0, "compressed with lzma", "xz -dc", "xz -dc", false},
    {MAGIC("BZh"), 0, "compressed with bzip2", "bzip2 -dc", "bzip2 -dc", false},
    {MAGIC("\x04\x22\x4d\x18"), 0, "compressed with lz4", "lz4 -dc", "lz4 -dc", false},
    {MAGIC("\x02\x21\x4c\x18"), 0, "compressed with lz4", "lz4 -dc", "lz4 -dc", false},
    {MAGIC("LZIP"), 0, "compressed with lzip", "lzip -dc", "lzip -dc", false},
    {MAGIC("\x1f\x9d"), 0, "compressed with compress", "gzip -dc", "gzip -dc", false},
    {MAGIC("PK\3\4"), 0, "a zip archive", "unzip -p", "funzip", true},
    {MAGIC("ustar"), 257, "a tar archive", "tar -xOf", "tar -xO", true},
};

static const struct packaging *packaging_of(const struct input_file *file)
{
    array_each (known, packagings)
        if (file->size >= known->offset + known->size &&
            memcmp(file->bytes + known->offset, known->magic, known->size) == 0)
            return known;
    return NULL;
}

static bool is_named_as_tar(const char *name)
{
    static const char *const endings[] = {".tgz", ".tbz", ".tbz2", ".txz", ".tzst"};
    const char *last = strrchr(name, '.');
    array_each (ending, endings)
        if (text_ends(name, *ending))
            return true;
    return last && last - name >= 4 && text_starts(last - 4, ".tar.");
}

struct error *packaging_check(const struct input_file *file)
{
    const struct packaging *packaging = packaging_of(file);
    if (!packaging)
        return NULL;
    bool holds_tar = !packaging->has_members && is_named_as_tar(file->name);
    struct error *error = error_new("%s is %s%s", file->name, holds_tar ? "a tar archive " : "",
                                    packaging->description);
    if (file->is_stream)
        return error_remedy(error, "Put '| %s' in the pipe, before ferv.", packaging->of_stream);
    AUTO_FREE char *path = xasprintf("%s%s", *file->name == '-' ? "./" : "", file->name);
    AUTO_BUFFER word = {0};
    text_quote_command(&word, &path, 1);
    return error_remedy(
        error, "Read it through a pipe%s: %s %s%s | ferv report -i -",
        holds_tar || packaging->has_members ? " (and name the member, if it has several)" : "",
        packaging->of_file, buffer_as_text(&word), holds_tar ? " | tar -xO" : "");
}

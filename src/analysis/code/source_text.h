/* Source files, but only those that can still be the ones that were compiled. */
#pragma once

#include "base/buffer.h"
#include "base/strpool.h"
#include "binary/script_text.h"
#include "machine/module_set.h"

struct source_search {
    string_vec folders; /* tried with each tail of a file's path */
    const char *prefix; /* goes before the path, once `strip` of its folders are dropped */
    u64 strip;
};

struct source_file {
    struct {
        const char *path;
        u64 build_date; /* of a script, its hash */
    } key;
    text_lines lines;
    const char *problem; /* a sentence, or NULL */
    bool has_changed;
};

struct source_files {
    const struct source_search *search;
    const struct module_set *modules; /* may be set, so that JIT code finds its scripts' text */
    TABLE(struct source_file) files;
    struct strpool strings;
};

/* `search` must outlive it, or be NULL to look only where a path says. */
void source_files_init(struct source_files *files, const struct source_search *search);
void source_files_deinit(struct source_files *files);

/* The file that `module` was built from. It has no lines if it is missing or has changed. */
const struct source_file *source_files_get(struct source_files *files, const char *path,
                                           const struct module *module);

/* With tabs as spaces, or NULL. It lasts as long as the set. */
static inline const char *source_file_line(const struct source_file *file, u32 number)
{
    return text_line(&file->lines, number);
}

/* The kernel's symbols, from /proc/kallsyms or a copy of it. */
#pragma once

#include "base/arena.h"
#include "base/build_id.h"
#include "binary/provider.h"

#define KALLSYMS_LIVE "/proc/kallsyms"

/* A zeroed one is empty. */
struct kallsyms {
    struct arena names;
    struct symtab table;
    u64 text_start, stext; /* the two symbols by which recordings state where the kernel lay */
};

/* Fails if the file cannot be read or its addresses are hidden. */
bool kallsyms_load(struct kallsyms *symbols, const char *path);
/* Of lines in memory, which it spoils. */
void kallsyms_parse(struct kallsyms *symbols, char *text);
void kallsyms_deinit(struct kallsyms *symbols);

/* Names for a kernel that lay `shift` bytes lower than the table's. The table must outlive it. */
struct name_provider *kallsyms_provider_create(const struct kallsyms *symbols, u64 shift);

/* Of the running kernel, and quick. The address is that of _stext, and 0 when hidden. */
u64 kernel_text_address(void);
struct build_id kernel_build_id(void);
/* Whether _stext or _text is at this address now. */
bool kernel_lies_at(const char *reference_name, u64 address);

/* The address of _etext, which is slow to find. */
u64 kernel_text_end(void);

struct kernel_module {
    char name[64];
    u64 start, size;
};

typedef VEC(struct kernel_module) kernel_modules;

/* The loaded modules whose addresses are visible. */
void kernel_modules_read(kernel_modules *modules);
struct build_id kernel_module_build_id(const struct kernel_module *module);

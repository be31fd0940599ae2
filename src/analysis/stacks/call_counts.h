/*
 * A gmon.out by function. As in gprof, a function's time is shared among its callers by their
 * counts of calls, and functions that call one another in a circle are taken as one for that.
 */
#pragma once

#include "base/table.h"
#include "binary/elf/elf_symbols.h"
#include "formats/gmon.h"

struct counted_function {
    const struct symbol *symbol;
    double self, children; /* seconds */
    u64 calls, recursive_calls;
};

struct counted_call {
    struct {
        u32 callee, caller; /* the caller is UINT32_MAX outside the program */
    } key;
    u64 calls;
};

/* A zeroed one is empty. */
struct call_counts {
    struct elf_file *program, *debug;
    struct elf_symbols symbols;
    VEC(struct counted_function) functions; /* by address */
    TABLE(struct counted_call) calls;
    double seconds;
};

/* Fails if the two do not belong together. Deinit it also after a failure. */
struct error *call_counts_init(struct call_counts *counts, const struct gmon *gmon,
                               const char *program) MUST_CHECK;
void call_counts_deinit(struct call_counts *counts);

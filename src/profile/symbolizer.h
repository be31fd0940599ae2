/* Names locations, each once: their function, the calls inlined there, and their source lines. */
#pragma once

#include "event/interpreted.h"
#include "profile/locations.h"

enum function_kind {
    FUNCTION_NAMED,
    FUNCTION_INLINED,
    FUNCTION_STRIPPED, /* its extent is known, and it is named after its start */
    FUNCTION_UNKNOWN,  /* named after the address */
    FUNCTION_CUT,      /* the root of stacks that were cut */
};

struct spelling {
    const char *raw;  /* as the compiler wrote it */
    const char *name; /* demangled if that was asked for */
};

/* Functions of modules that share a label are one, if their names and starts agree. */
struct function {
    struct {
        const char *name, *dso; /* equal strings are equal pointers */
        u64 start;
        u32 kind, cpu_mode;
    } key;
    const char *name;  /* to show: its own, and those of the functions that were folded into it */
    const char *label; /* for views with no modules: `name`, with the file of top-level code */
    struct module *module;
    VEC(struct spelling) spellings; /* all that it can be asked for by: its own, then its aliases */
    u32 first_line;                 /* of a script's function; else 0 */
    bool is_folded;
    bool is_top_level;            /* a script's code outside any function */
    bool is_doubtful, may_be_ada; /* as in `struct symbol` */
};

struct named_frame {
    u32 function;
    u32 line;
    const char *file; /* NULL if unknown; equal paths are equal pointers */
};

/*
 * A location's frames in `symbolizer.frames`: `count` from `first`, innermost first and its real
 * function last. Before them lies the frame that a sample there is charged to: the real function,
 * with the innermost line.
 */
struct location_names {
    u32 first, count;
    u64 symbol_offset;
};

struct symbolizer_setup {
    bool inlines; /* inlined calls are frames */
    bool lines;   /* frames have their source lines even without `inlines` */
    bool demangles;
};

struct symbolizer {
    const struct locations *locations;
    bool inlines, lines, demangles; /* may change until the first location is named */
    bool omits_parameters;          /* the same */

    TABLE(struct function) functions;
    VEC(struct named_frame) frames;
    VEC(struct location_names) by_location;
    struct strpool strings;
    source_frames source;
    struct location_names cut; /* those of LOCATION_CUT */
};

void symbolizer_init(struct symbolizer *symbolizer, const struct locations *locations,
                     struct symbolizer_setup setup);
void symbolizer_deinit(struct symbolizer *symbolizer);

/* `location` may be LOCATION_CUT, which no sample is charged to. Adding names moves the frames and
 * the functions. */
struct location_names symbolizer_name(struct symbolizer *symbolizer, u32 location);

static inline u32 names_own_frame(struct location_names names)
{
    return names.first - 1;
}

static inline const struct function *symbolizer_function(const struct symbolizer *symbolizer,
                                                         u32 frame)
{
    return &symbolizer->functions.items[symbolizer->frames.items[frame].function];
}

static inline bool function_has_name(const struct function *function)
{
    return function->key.kind != FUNCTION_STRIPPED && function->key.kind != FUNCTION_UNKNOWN;
}

/* A script's function, a builtin or a mark. */
static inline bool function_is_interpreted(const struct function *function)
{
    return function->module && function->module->key.kind == MODULE_INTERPRETED;
}

static inline bool function_is_script(const struct function *function)
{
    return module_is_script(function->module);
}

static inline enum interpreted_mark function_mark(const struct function *function)
{
    return function_is_interpreted(function) ? interpreted_mark(function->key.start) : MARK_NONE;
}

/* It stands for a virtual machine's collector or compiler. */
static inline bool function_is_runtimes_job(const struct function *function)
{
    return function_mark(function) == MARK_COLLECTOR || function_mark(function) == MARK_COMPILER;
}

/* It is native code in an interpreter's own file. */
static inline bool function_is_of_interpreter(const struct function *function)
{
    return function->module && function->module->language && !function_is_interpreted(function);
}

static inline bool function_is_kernel(const struct function *function)
{
    return function->key.cpu_mode == PERF_RECORD_MISC_KERNEL;
}

/* How to show `file`, in which a line of the function lies. */
const char *function_file_label(const struct function *function, const char *file);

/*
 * The interface of a language whose frames lie in its interpreter's memory. Each is a folder under
 * runtime/, a row in runtime/runtimes.c and a line in bpf/reader.bpf.c. Addresses in a binary are
 * as its ELF file has them; `bias` turns them into a process's.
 */
#pragma once

#include "base/buffer.h"
#include "runtime/interpreter/exports.h"
#include "runtime/interpreter/reading.h"

/* A function in C that scripts call by this name, and of which the interpreter keeps no frame. */
struct builtin {
    u64 start, end;
    const char *name;
    bool is_jumped_to; /* it only may stand for the builtin: see builtin_jumps.h */
};

/* The first member of what a language knows of one binary. */
struct interpreter_code {
    const struct interpreter *interpreter;
    char version[24]; /* as its users write it; empty if it does not say */
    bool is_known;    /* if not, nothing more is asked of it */
    /* The native code that runs frames: each call of it stands for those up to an entry. */
    address_range_vec loops;
    bool jumps_to_jit_code;              /* which then has the loop's native frame */
    VEC(struct builtin) builtins;        /* sorted */
    struct pointer_calls *pointer_calls; /* if any of those is jumped to */
};

/* In UTF-8, and empty where there is none. */
struct function_texts {
    const char *name, *scope, *file;
};

/* From `position` on. */
struct line_row {
    u32 position, line;
};

typedef VEC(struct line_row) line_rows;

/* A running process, which need not hold still. */
struct interpreted_process {
    const struct interpreter_code *code;
    const void *setup; /* the language's own part of `struct reader_setup` */
    struct code_reader memory;
};

struct interpreter {
    enum language language;
    const char *symbol;   /* only a binary that defines this is asked */
    const char *versions; /* those that it knows, in words */
    /* NULL unless the binary holds this interpreter. */
    struct interpreter_code *(*detect)(struct image *image);
    /* Also frees `loops` and `builtins`. */
    void (*destroy)(struct interpreter_code *code);
    /* Fills `setup`, which is zeroed. If it fails, as it may early on, it is asked again later. */
    bool (*attach)(const struct interpreter_code *code, u64 bias, struct code_reader memory,
                   void *setup);
    struct reader reader;

    /* Appends a function's qualified name. */
    void (*spell)(const struct interpreted_process *process, const struct read_function *function,
                  struct function_texts texts, buffer *name);

    /* The rest may be NULL. Without this one, a frame's position is its line. */
    /* Appends sorted rows. Fails if the function is no longer the one that was described. */
    bool (*read_lines)(const struct interpreted_process *process,
                       const struct read_function *function, struct function_texts texts,
                       line_rows *rows);
    /*
     * Whether a thread waits for the language's one lock. `callee` is the function of another
     * binary that the interpreter is calling, such as "pthread_cond_wait".
     */
    bool (*waits_for_lock)(const struct read_stack *stack, const char *callee);
    /* Appends, in UTF-8, the name that the program has given the thread, if the kernel lacks it. */
    bool (*name_thread)(const struct interpreted_process *process, const struct read_stack *stack,
                        buffer *name);
};

static inline bool loops_include(const struct interpreter_code *code, u64 address)
{
    vec_each (part, &code->loops)
        if (address >= part->start && address < part->end)
            return true;
    return false;
}

static inline bool memory_read_all(struct code_reader memory, u64 address, void *to, size_t size)
{
    return memory.read(memory.context, address, to, size) == size;
}

/* 0 if it cannot be read. */
static inline u64 memory_word(struct code_reader memory, u64 address)
{
    u64 word;
    return memory_read_all(memory, address, &word, sizeof(word)) ? word : 0;
}

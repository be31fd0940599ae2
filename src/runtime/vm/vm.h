/*
 * The interface of a virtual machine: a runtime whose frames lie on the native stack, and which
 * keeps tables of its own to tell what they are. Each is a folder under runtime/ and a row in
 * runtime/runtimes.c.
 *
 * It guides the walk of a sample's copy of the stack, so a stack is of one moment. Only what the
 * frames point to is read from the running process: later, and mostly once. A frame of machine code
 * is followed by one for each function that it runs, the innermost first.
 */
#pragma once

#include "arch/frame_outlook.h"
#include "base/clock.h"
#include "machine/functions.h"
#include "runtime/interpreter/exports.h"
#include "unwind/walk_state.h"

/* Of something that has been read from the process, and may be freed and replaced there. */
struct vm_age {
    u64 checked; /* when it was last read */
    u64 used;    /* the time of the last sample that had it */
    u64 since;   /* an earlier sample may have had something else in its place */
};

/* Native code that has one job, such as collecting garbage. */
struct vm_part {
    u64 start, end;
    enum interpreted_mark mark;
};

/* The first member of what a kind knows of one binary. Addresses are as its ELF file has them. */
struct vm_build {
    const struct vm_kind *kind;
    VEC(struct vm_part) parts; /* sorted */
};

/* What is known of one address in a piece of code. Ranges are in that code's vectors. */
struct vm_spot {
    u64 key;
    u32 first_frame, frame_count;
    u32 first_way, way_count; /* to be tried in this order */
    u8 facts;                 /* the kind's own */
};

/* The first member of what a kind knows of one piece of generated code. */
struct vm_code {
    u64 start, end;
    const char *name;
    u64 first_seen;
    struct vm_age age;
    u32 samples; /* in it, and not in its callees */
    bool is_listed;
    struct module *named_in; /* the JIT module, once that has its name */
    buffer bytes;
    TABLE(struct vm_spot) spots;
    walked_frame_vec frames;
    VEC(struct way_out) ways;
};

struct vm_setup {
    const struct vm_build *build;
    const struct arch *arch;
    struct machine *machine;
    struct module *module; /* the runtime's binary */
    u64 bias;              /* turns its addresses into the process's */
    struct code_reader memory;
    bool has_code; /* it has mapped memory for the code that it generates */
};

/* The first member of what a kind knows of one process. */
struct vm {
    struct frame_guide guide;
    const struct vm_kind *kind;
    struct vm_setup setup;
    u64 time;                      /* of the sample at hand */
    bool is_late;                  /* that sample has shown that reading cannot wait */
    u64 collected;                 /* when a thread that runs scripts was last seen collecting */
    u64 churn_end;                 /* for vm_is_churning() */
    VEC(struct vm_code *) codes;   /* sorted, and never overlapping */
    VEC(struct vm_code *) dropped; /* they last until the next sample */
    struct vm_code *last_found;
};

/* The addresses of a thread's stack. */
struct vm_stack {
    u64 low, high;
};

struct vm_kind {
    enum language language;
    const char *symbol;   /* only a binary that defines this is asked */
    const char *versions; /* those that it knows, in words */
    /* The result is one allocation. */
    struct vm_build *(*detect)(struct image *image);
    /* By a function's name as the compiler wrote it. */
    enum interpreted_mark (*mark_of)(const char *name);

    /*
     * NULL if the process is not ready, or with a `refusal` if it never will be. That goes on from
     * "it is ", and the caller frees it.
     */
    struct vm *(*attach)(const struct vm_setup *setup, char **refusal);
    void (*destroy)(struct vm *vm);

    /* The code that holds an address, with its range and name; or NULL. */
    struct vm_code *(*read_code)(struct vm *vm, u64 address);
    /* False only if it is known to be gone. */
    bool (*still_has)(struct vm *vm, const struct vm_code *code);
    void (*destroy_code)(struct vm_code *code);
    /*
     * Appends the functions that run an instruction of compiled code. Returns up to which address
     * the answer is the same.
     */
    u64 (*describe)(struct vm *vm, struct vm_code *code, u64 address, walked_frame_vec *frames);
    enum guidance (*step)(struct vm *vm, struct walk *walk);

    /* These may be NULL. A thread is known by an address on its stack. */
    /* Appends, in UTF-8, the name that the program has given it. */
    bool (*name_thread)(struct vm *vm, u64 sp, buffer *name);
    /* For a blocked thread: the one that holds the lock which it waits for. */
    bool (*find_holder)(struct vm *vm, u64 sp, struct vm_stack *holder);
};

struct vm_build *vm_build_create(const struct vm_kind *kind, struct image *image);
/* Takes NULL. */
void vm_build_destroy(struct vm_build *build);

/* For a kind's `attach`. */
void vm_init(struct vm *vm, const struct vm_setup *setup);
void vm_destroy(struct vm *vm);
/* Must come before anything is asked for a sample. `memory` need last only as long as that. */
void vm_begin_sample(struct vm *vm, struct code_reader memory, u64 time);

void vm_code_destroy(const struct vm *vm, struct vm_code *code);
/* NULL if it has no code there. It lasts until the next sample. */
struct vm_code *vm_find_code(struct vm *vm, u64 address);
/* The same, but only if it has been found before. */
struct vm_code *vm_known_code(struct vm *vm, u64 address);
/* A reader of the process, that keeps all of `code` at hand. `view` must outlive it. */
struct vm_code_view {
    struct vm *vm;
    struct vm_code *code;
};
struct code_reader vm_code_reader(struct vm_code_view *view);

/* Gives the JIT module the name of the code at an address; and of hot code, its bytes and lines. */
void vm_note_code(struct vm *vm, struct module *jit, u64 address, bool is_leaf);

/* For a thing that the sample at hand uses: whether it must be looked at again. */
bool vm_doubts(const struct vm *vm, struct vm_age *age);
/* It has been. */
void vm_note_check(struct vm *vm, struct vm_age *age, bool has_changed);
/* It has just been read for the first time. */
void vm_note_new(struct vm *vm, struct vm_age *age);

/* Whether it has of late put new things in the places of ones that were only just in use. */
static inline bool vm_is_churning(const struct vm *vm)
{
    return vm->time < vm->churn_end;
}

/* False if it was read too long after the sample at hand to be taken for what that had. */
static inline bool vm_vouches(const struct vm *vm, const struct vm_age *age)
{
    return vm->time >= age->since;
}

static inline bool vm_read(const struct vm *vm, u64 address, void *to, size_t size)
{
    return vm->setup.memory.read(vm->setup.memory.context, address, to, size) == size;
}

/* A number of `size` bytes, or 0 if it cannot be read. */
static inline u64 vm_number(const struct vm *vm, u64 address, size_t size)
{
    u64 number = 0;
    return vm_read(vm, address, &number, size) ? number : 0;
}

static inline u64 vm_word(const struct vm *vm, u64 address)
{
    return vm_number(vm, address, WORD);
}

/* Whether the process has ended, so that nothing more can be read. */
bool vm_has_ended(const struct vm *vm);
/* Replaces `bytes`, and leaves it empty on failure. */
bool vm_read_bytes(const struct vm *vm, u64 address, size_t size, buffer *bytes);
/* A C string, cut to fit; empty if it cannot be read. */
void vm_read_text(const struct vm *vm, u64 address, char *text, size_t size);

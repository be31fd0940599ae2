/* The program that the self-test profiles, and what it says of itself. See subject_protocol.h. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "capture/process/subject_protocol.h"

struct subject_figure {
    char *name;
    i32 tid;
    u64 value;
};

struct subject_program {
    char *path, *results;
    int memory; /* holds the program, where no file in the folder may be run; else -1 */
    string_vec command;
    VEC(struct subject_figure) figures;
};

/* Unpacks it into `folder`, which is private. Call subject_remove() also after a failure. */
struct error *subject_unpack(struct subject_program *subject, const char *folder) MUST_CHECK;
void subject_remove(struct subject_program *subject);

/* Forgets the last run. The result lasts until the next call. */
char *const *subject_command(struct subject_program *subject, const char *part,
                             const i32_vec *cpus);
/* After a run. */
void subject_read_figures(struct subject_program *subject);
/* The sum over threads, or 0. */
u64 subject_figure(const struct subject_program *subject, const char *name);

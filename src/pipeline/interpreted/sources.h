/*
 * Reads each script when it is first seen in a stack, through its process's root, and gives its
 * module the text. One that may have changed since the process loaded it gets none.
 */
#pragma once

#include "capture/process/roots.h"

struct script_state {
    u64 next_look, pause;
    struct file_identity identity; /* of the file that was read */
};

/* A zeroed one is ready. */
struct script_sources {
    VEC(struct script_state) modules; /* by id */
    u64 bytes;                        /* that have been read */
};

/* For a sample that has its interpreted frames. */
void script_sources_note(struct script_sources *sources, struct machine *machine,
                         struct roots *roots, const struct record *record);
void script_sources_deinit(struct script_sources *sources);

/* The samples of a recording that pass a command's filter, one by one. */
#pragma once

#include "cli/reading.h"

struct sample_walk {
    struct reading *reading;
    u64 address_range; /* how many bytes an address among the filter's symbols stands for */
    u64_vec addresses;
    struct unnamed_tally unnamed;

    /* The present sample. */
    struct record record;
    struct thread *thread;
    u32 location;
};

void sample_walk_init(struct sample_walk *walk, struct reading *reading, u64 address_range);
/* Says what the samples lack, and `with_names` which of them have no names. Frees the walk. */
void sample_walk_finish(struct sample_walk *walk, bool with_names);

bool sample_walk_next(struct sample_walk *walk);

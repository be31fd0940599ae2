/*
 * Splits profiles into parts that Pyroscope accepts and adds up. Of the profiles that a series has
 * in one millisecond it keeps only one, so each part is dated a millisecond after the last.
 */
#pragma once

#include "analysis/stacks/selection.h"
#include "formats/recording.h"
#include "view/push/parcel.h"
#include "view/push/thread_labels.h"

/* What carries over from one window to the next. A zeroed packer has packed nothing. */
struct packer {
    struct thread_labels labels;
    u64 free_date; /* the first that no part has */
};

/* Appends the parts. The selection may be of all events. */
void packer_pack(struct packer *packer, const struct selection *selection,
                 const struct recording *recording, struct parcel *parcel);
void packer_deinit(struct packer *packer);

/* Counts cut stacks by their reason and by the code in which they end, for the warning. */
#pragma once

#include "event/tally.h"
#include "machine/machine.h"

/* For any record, with `machine` as it was at its time. */
void cut_places_add(struct tally *tally, const struct machine *machine,
                    const struct record *record);

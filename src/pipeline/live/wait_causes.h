/* Why a live thread is blocked, from what was seen of it. */
#pragma once

#include "machine/machine.h"

/* `sample` is from a switch, and has the architecture's registers. It sets the call's arguments. */
struct wait_cause wait_cause_of_sample(const struct machine *machine, const struct arch *arch,
                                       const struct sample *sample, u64 *arguments);
struct wait_cause wait_cause_of_look(const struct machine *machine, const struct record_look *look);

/* Ways to find the base of a frame when the sample lacks the register or the word that holds it. */
#pragma once

#include "unwind/walk_state.h"

/* For a rule that loads its base from below sp. */
bool recover_spare_base(struct walk *walk, const struct rule *rule, u64 *base);
/* These set the present frame's register, if they can. They look up other rules. */
void recover_frame_pointer(struct walk *walk);
bool recover_scratch_base(struct walk *walk, unsigned number);

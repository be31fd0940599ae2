/* Go's part in a walk. binary/runtime.h has the contracts. */
#pragma once

#include "runtime/go/go_table.h"
#include "unwind/walk_state.h"

bool go_rule(const struct go_table *table, const struct arch *arch, u64 address, struct rule *rule);
bool go_follow_chain(struct walk *walk, const struct rule *rule);
bool go_cross_stacks(struct walk *walk);

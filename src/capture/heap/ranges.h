/* A set of addresses. A zeroed one is empty. */
#pragma once

#include "base/vec.h"

struct range {
    u64 start, end;
};

/* In order, and no two touch. */
typedef VEC(struct range) ranges;

/* Returns how many of the addresses are new. */
u64 ranges_add(ranges *set, struct range range);
bool ranges_hold(const ranges *set, u64 address);
/* `copy` is empty. */
void ranges_copy(ranges *copy, const ranges *set);

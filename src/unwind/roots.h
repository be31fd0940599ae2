/*
 * Roots that no table marks: the first frames of fibers, of musl's threads, of hand-written
 * entries.
 *
 * A frame is a root if no call made it. That takes two signs, as wrong tables can give any one:
 *
 *     its return address is          and
 *     planted: it follows no call    the code there never returns, or no caller lies above
 *     no address at all, such as 0   its prologue agrees on the place, or no caller lies above
 *     past the end of its stack      that is the very next word, and the process still lives
 *     not to be found                its own code never returns, and no caller lies above
 *
 * "No caller lies above" means that no word of the next page of the stack could be the address to
 * which the function returns. Code that has no tables and may return is held to a wider search:
 * Haskell's runs below 16 KiB that it leaves untouched.
 */
#pragma once

#include "unwind/walk_state.h"

/* Whether `frame`, in `map`, starts code that runs on without ever returning. */
bool root_is_dead_end(struct walk *walk, const struct frame *frame, const struct map *map);
/* For the present frame, before it is added, if its rule `is_planted`. */
bool root_is_planted(struct walk *walk);
/* For the present frame, where `rule` has just given a return address that is not code. */
bool root_has_no_return_address(struct walk *walk, const struct rule *rule);
/* The same where its rule has led to memory that cannot be read. */
bool root_is_at_top(struct walk *walk);
/* For the present frame, where nothing has led to a caller. */
bool root_has_no_caller_above(struct walk *walk, bool is_dead_end);

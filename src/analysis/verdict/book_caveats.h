/* The CPU time that samples do not stand for, in sentences. */
#pragma once

#include "event/counts.h"
#include "event/evlist.h"
#include "machine/books/books.h"
#include "profile/profile.h"

/* Appends one for each cause that is large enough. `has_rows` is whether the view has rows for it.
 */
void caveats_of_books(string_vec *caveats, const struct books *books, bool has_rows);

/* The same for the ptrace sampler, whose samples hold such time under a label. */
void caveats_of_ticks(string_vec *caveats, const struct profile *profile);
/* The same for the counts of a command and all its children. */
void caveats_of_counts(string_vec *caveats, const struct evlist *events,
                       const struct counts *counts);

/* The privileged program that lived longest, or NULL. */
const struct gap *books_longest_privileged(const struct books *books);

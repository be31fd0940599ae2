/* Threads' turns on a CPU, from a recording's switch records. */
#pragma once

#include "formats/reader.h"
#include "profile/history.h"

/* Reads all the records, and gives `history` only segments of running. It is left unfinished. */
void turns_read(struct reader *reader, const struct evlist *events, struct history *history);

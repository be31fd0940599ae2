/*
 * What ferv will take from a file, far above any real use. Past one of these it stops reading, and
 * says which. docs/security.md lists them for users.
 */
#pragma once

#include "base/util.h"

#define MOST_EVENTS 8192
#define MOST_MAPS_OF_PROCESS 131072
#define MOST_MAPS 4194304
#define MOST_INLINE_DEPTH 1000
#define LARGEST_JIT_FILE (1024 * MIB)
#define LARGEST_DEBUG_SECTION (4096 * MIB)

/* Compressed data may unpack to the allowance, and so many times its size on top. */
#define RECORDS_ALLOWANCE (64 * MIB)
#define RECORDS_RATIO 5000
#define NAMES_ALLOWANCE (64 * KIB)
#define NAMES_RATIO 200

/* Records are put in order within this much, if the file has no shorter rounds. */
#define MOST_RECORDS_OF_ROUND 4000000
#define MOST_UNPACKED_OF_ROUND (256 * MIB)

#define LIMIT_TEXT(limit) LIMIT_QUOTED(limit)
#define LIMIT_QUOTED(limit) #limit

/* A GNU build id. Unused bytes are zero, so the struct can be compared and hashed whole. */
#pragma once

#include "base/util.h"

#define BUILD_ID_MAX 20

struct build_id {
    u8 size; /* 0 if there is none */
    u8 bytes[BUILD_ID_MAX];
};

struct build_id_text {
    char text[2 * BUILD_ID_MAX + 1];
};

/* A longer id is cut, as perf.data has room for no more. */
struct build_id build_id_from(const void *bytes, size_t size);
/* Finds the id in ELF notes of this machine's byte order. */
struct build_id build_id_from_notes(const void *notes, size_t size);
/* Old recordings pad a shorter id with zeros, so sizes are not compared. */
bool build_id_equal(const struct build_id *left, const struct build_id *right);
struct build_id_text build_id_format(const struct build_id *id);

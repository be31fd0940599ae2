/* A window, or another recording, as the requests that carry it to Pyroscope. */
#pragma once

#include "base/buffer.h"

struct parcel_part {
    buffer body;     /* pprof */
    size_t size;     /* before compression, which is what the server charges */
    u64 from, until; /* nanoseconds since 1970 */
};

struct parcel {
    char *name; /* for messages */
    VEC(struct parcel_part) parts;
};

static inline void parcel_deinit(struct parcel *parcel)
{
    vec_each (part, &parcel->parts)
        buffer_deinit(&part->body);
    vec_deinit(&parcel->parts);
    free(TAKE(parcel->name));
}

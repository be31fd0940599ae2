/* The records of a data section in file order, with compressed ones unpacked. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "formats/input_file.h"

enum stream_end {
    STREAM_WHOLE,
    STREAM_CUT,
    STREAM_DAMAGED,
    STREAM_PAST_LIMIT,
};

struct record_stream {
    const struct input_file *file;
    struct cursor data;
    bool unpacks;            /* else compressed records are yielded as they are */
    bool shows_packed;       /* they are yielded before their content too; may be set */
    struct pipe_input *rest; /* what follows `data`; may be set */

    enum stream_end end;
    bool is_in_rest;
    u64 offset; /* in the file, of the latest record that was not in a compressed one */
    const u8 *released;
    struct ZSTD_DCtx_s *decompressor;
    struct cursor packed;
    bool may_hold_more; /* the decompressor last stopped for lack of room */
    buffer unpacked;
    size_t unpacked_done;
    u64 packed_total, unpacked_total;
};

struct raw_record {
    u32 type;
    const u8 *bytes;
    u64 offset;            /* in its file; of an unpacked one, that of the compressed record */
    struct cursor body;    /* after the header */
    struct cursor payload; /* what follows the record without counting in its size */
    bool is_made_up;       /* it is in no file */
    bool is_transient;     /* valid only until the next call; else as long as the file is open */
};

void record_stream_init(struct record_stream *stream, const struct input_file *file,
                        struct cursor data, bool unpacks);
void record_stream_deinit(struct record_stream *stream);

bool record_stream_next(struct record_stream *stream, struct raw_record *record);
/* The offset in the file of what it reads next. */
u64 record_stream_position(const struct record_stream *stream);
/* Lets go of the memory that all the records so far have taken. */
void record_stream_release(const struct record_stream *stream);

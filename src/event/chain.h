/* Reads a sample's stack from the leaf up, whichever way it was recorded. */
#pragma once

#include "event/record.h"

struct chain_frame {
    u64 address;
    unsigned cpu_mode;
    bool is_return;    /* it lies after a call, so the byte before it is the one to look up */
    bool is_tail_call; /* ferv has restored it */
    const struct walked_frame *walked; /* NULL unless a walk has already found its place */
};

struct chain_reader {
    const struct sample *sample;
    size_t position, branch, walked;
    unsigned cpu_mode;
    bool at_leaf, from_branches, has_user_frame;
};

static inline struct chain_reader chain_read(const struct perf_event_attr *attr,
                                             const struct record *record)
{
    return (struct chain_reader){.sample = &record->sample,
                                 .cpu_mode = record_cpu_mode(record),
                                 .at_leaf = true,
                                 .from_branches = event_has_lbr_stack(attr)};
}

bool chain_next(struct chain_reader *reader, struct chain_frame *frame);

/*
 * Appends a user frame. A tail call is marked by repeating PERF_CONTEXT_USER before it, which means
 * nothing to other readers. A leaf is never marked.
 */
static inline void chain_add_frame(u64_vec *chain, const struct walked_frame *frame)
{
    if (frame->kind == FRAME_TAIL_CALL && *vec_last(chain) != PERF_CONTEXT_USER)
        vec_push(chain, PERF_CONTEXT_USER);
    vec_push(chain, frame->address);
}

/* How many words its callchain may have, beside the rest of its record. */
size_t chain_room(const struct sample *sample);

/*
 * Puts `frames` in place of the user's part of its chain, as far as a record has room. The sample
 * then points into both vectors.
 */
void chain_replace_user_frames(struct sample *sample, const walked_frame_vec *frames,
                               u64_vec *chain);

/* Branch records do not say whose address each is. */
static inline unsigned address_cpu_mode(u64 address)
{
    return address >> 63 ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
}

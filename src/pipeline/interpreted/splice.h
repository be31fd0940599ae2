/*
 * Makes one stack of a sample's native frames and its thread's interpreted ones. These come in
 * groups, each of which one native frame of the interpreter's loop runs, and goes just above it:
 *
 *     main  <module> work  LOOP  sorted  builtin_sorted  by_age  LOOP  strcmp
 *           `--group 0--'        builtin                 group 1
 */
#pragma once

#include "pipeline/interpreted/steadiness.h"

enum native_role {
    NATIVE_FOREIGN,
    NATIVE_OWN,
    NATIVE_LOOP,
    NATIVE_BUILTIN,    /* its `label` goes above it */
    NATIVE_LOCK,       /* the same, though it is foreign */
    NATIVE_TRAMPOLINE, /* it stands for a frame that has been read, and goes */
};

struct native_frame {
    struct walked_frame frame, label;
    enum native_role role;
    bool is_unseen; /* a loop beyond the cut, which only gives the groups their place */
};

/* From the leaf up. */
typedef VEC(struct native_frame) native_frames;

struct splice_input {
    const native_frames *natives; /* it has a loop */
    const script_frames *scripts; /* not empty, and the last is an entry */
    bool is_whole;                /* both reach their roots */
    bool is_in_kernel;
    /* NULL if both are of one moment. Else `unpaired` goes above what may not belong. */
    const struct recent_places *recent;
    const place_records *records;
    struct walked_frame unpaired;
};

/* Replaces `frames`, from the leaf up. */
void splice_frames(const struct splice_input *input, walked_frame_vec *frames);

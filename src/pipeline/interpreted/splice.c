#include "pipeline/interpreted/splice.h"

/* It goes from the root down, so each count is of what is left. */
struct splice {
    const struct splice_input *input;
    walked_frame_vec *frames;
    size_t natives, scripts, loops, groups;
    size_t groups_done;
};

static const struct native_frame *native_at(const struct splice *splice, size_t left)
{
    return &splice->input->natives->items[left - 1];
}

static void add_native(struct splice *splice)
{
    const struct native_frame *native = native_at(splice, splice->natives--);
    /* No reading vouches for a builtin that C code has called, above all the groups. */
    bool is_vouched_for = splice->groups_done || !splice->input->recent;
    if ((native->role == NATIVE_BUILTIN && is_vouched_for) || native->role == NATIVE_LOCK)
        vec_push(splice->frames, native->label);
    if (!native->is_unseen && (native->role != NATIVE_TRAMPOLINE || !splice->natives))
        vec_push(splice->frames, native->frame);
    splice->loops -= native->role == NATIVE_LOOP;
}

static void add_natives_to_loop(struct splice *splice)
{
    while (splice->natives && native_at(splice, splice->natives)->role != NATIVE_LOOP)
        add_native(splice);
}

static void add_group(struct splice *splice)
{
    const struct script_frame *scripts = splice->input->scripts->items;
    do
        vec_push(splice->frames, scripts[--splice->scripts].frame);
    while (splice->scripts && !scripts[splice->scripts - 1].is_entry);
    splice->groups--;
    splice->groups_done++;
}

static bool folds_away(const struct native_frame *native)
{
    return native->role == NATIVE_OWN || native->role == NATIVE_LOOP ||
           native->role == NATIVE_TRAMPOLINE;
}

/* Where the first that would be seen is, among the native frames that are left; or 0. */
static size_t find_visible(const struct splice *splice, bool stops_at_loop)
{
    size_t left = splice->natives;
    for (; left && folds_away(native_at(splice, left)); left--)
        if (stops_at_loop && native_at(splice, left)->role == NATIVE_LOOP)
            return 0;
    return left;
}

static bool is_steady(const struct splice *splice)
{
    return steadiness_of_group(splice->input->records, splice->input->recent,
                               splice->groups_done - 1);
}

/* The stacks part here, or may. All that was read is kept, as only so is it a fair sample. */
static void finish_unpaired(struct splice *splice)
{
    size_t visible = find_visible(splice, true);
    if (splice->groups && visible && native_at(splice, visible)->role == NATIVE_BUILTIN &&
        is_steady(splice)) {
        while (splice->natives > visible)
            add_native(splice);
        vec_push(splice->frames, native_at(splice, visible)->label);
        visible = --splice->natives + 1;
    } else {
        visible = 0;
    }
    while (splice->groups)
        add_group(splice);
    if (splice->input->is_in_kernel || find_visible(splice, false))
        vec_push(splice->frames, splice->input->unpaired);
    if (visible)
        vec_push(splice->frames, native_at(splice, visible)->frame);
}

/* Whether the native frames down to the next loop, or to the leaf, may follow. */
static bool may_go_on(const struct splice *splice)
{
    if (splice->loops)
        return !find_visible(splice, true) || is_steady(splice);
    return !splice->groups && steadiness_of_stack(splice->input->records, splice->input->recent);
}

/* A loop that has just been entered, or is about to return, has no frames yet or any more. */
static bool aligns_at_root(const struct splice *splice)
{
    return splice->input->is_whole &&
           (splice->input->recent || splice->loops == splice->groups + 1);
}

static void interleave(struct splice *splice)
{
    bool is_late = splice->input->recent;
    if (!aligns_at_root(splice)) {
        for (add_natives_to_loop(splice); splice->loops > splice->groups;
             add_natives_to_loop(splice))
            add_native(splice);
        while (splice->groups > splice->loops)
            add_group(splice);
    }
    for (add_natives_to_loop(splice); splice->groups; add_natives_to_loop(splice)) {
        add_group(splice);
        if (is_late && splice->groups && splice->natives == 1) { /* the leaf must stay the leaf */
            finish_unpaired(splice);
            return;
        }
        add_native(splice);
        if (is_late && !may_go_on(splice)) {
            finish_unpaired(splice);
            return;
        }
    }
    if (is_late && splice->natives)
        finish_unpaired(splice);
}

void splice_frames(const struct splice_input *input, walked_frame_vec *frames)
{
    struct splice splice = {.input = input,
                            .frames = frames,
                            .natives = input->natives->count,
                            .scripts = input->scripts->count};
    vec_each (native, input->natives)
        splice.loops += native->role == NATIVE_LOOP;
    vec_each (script, input->scripts)
        splice.groups += script->is_entry;
    frames->count = 0;
    interleave(&splice);
    while (splice.natives)
        add_native(&splice);
    for (size_t i = 0; i < frames->count / 2; i++) {
        struct walked_frame outer = frames->items[i];
        frames->items[i] = frames->items[frames->count - 1 - i];
        frames->items[frames->count - 1 - i] = outer;
    }
}

#include "event/chain.h"

/* What a sample needs besides its callchain, branches and raw data. */
#define FIXED_FIELDS_SIZE 256

size_t chain_room(const struct sample *sample)
{
    size_t used = FIXED_FIELDS_SIZE + sample->raw_size + sample->branches.count * sizeof(u64);
    return used < RECORD_MAX_SIZE ? (RECORD_MAX_SIZE - used) / sizeof(u64) : 0;
}

static unsigned cpu_mode_after(u64 marker)
{
    if (marker == PERF_CONTEXT_KERNEL)
        return PERF_RECORD_MISC_KERNEL;
    return marker == PERF_CONTEXT_USER ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_CPUMODE_UNKNOWN;
}

/* In call-stack mode the CPU keeps a record of each call that has not returned. */
static bool next_call(struct chain_reader *reader, struct chain_frame *frame)
{
    if (!reader->from_branches || reader->branch * BRANCH_WORDS >= reader->sample->branches.count)
        return false;
    u64 from = sample_branch(reader->sample, reader->branch++).from;
    *frame = (struct chain_frame){from, PERF_RECORD_MISC_USER, false, false, NULL};
    return from != 0;
}

bool chain_next(struct chain_reader *reader, struct chain_frame *frame)
{
    const struct sample *sample = reader->sample;
    while (reader->position < sample->callchain.count) {
        u64 address = words_at(sample->callchain, reader->position++);
        if (address >= PERF_CONTEXT_MAX) {
            reader->cpu_mode = cpu_mode_after(address);
            reader->at_leaf = true;
            reader->position += address == CONTEXT_USER_DEFERRED; /* skips the cookie */
            continue;
        }
        bool is_user = reader->cpu_mode == PERF_RECORD_MISC_USER;
        if (is_user && reader->from_branches && sample->branches.count)
            reader->position = sample->callchain.count;
        /* The unwinder has already stepped back into each call. */
        bool is_exact = reader->at_leaf || (is_user && sample->walk_end != WALK_NOT_DONE);
        bool is_walked = is_user && reader->walked < sample->frames.count;
        bool is_tail_call = is_user && reader->at_leaf && reader->has_user_frame &&
                            sample->walk_end != WALK_NOT_DONE;
        reader->has_user_frame |= is_user;
        *frame = (struct chain_frame){address, reader->cpu_mode, !is_exact, is_tail_call,
                                      is_walked ? &sample->frames.items[reader->walked++] : NULL};
        reader->at_leaf = false;
        return true;
    }
    return next_call(reader, frame);
}

void chain_replace_user_frames(struct sample *sample, const walked_frame_vec *frames,
                               u64_vec *chain)
{
    size_t kept = 0;
    chain->count = 0;
    for (size_t i = 0; !i || *vec_last(chain) != PERF_CONTEXT_USER; i++)
        vec_push(chain, words_at(sample->callchain, i));
    for (size_t room = chain_room(sample); kept < frames->count && chain->count + 2 <= room;)
        chain_add_frame(chain, &frames->items[kept++]);
    if (kept < frames->count)
        sample->walk_end = WALK_CUT_DEPTH;
    sample->callchain = words_of(chain);
    sample->frames = (struct walked_frames){frames->items, kept};
}

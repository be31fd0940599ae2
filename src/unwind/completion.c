#include "unwind/completion.h"

#include "base/file.h"
#include "binary/elf/image.h"

#define SIGHTINGS 16384
#define THREADS 1024
#define KEPT_EACH_LOOK (127.0 / 128)
/* A change that comes at the very next look may hide others, and counts as several. */
#define WEIGHT_OF_QUICK_CHANGE 4
#define MOST_CHANGES_A_LOOK 0.25
#define MOST_RISK 0.03
/* A frame that has had its callers for so many times the lag is taken to have kept them. */
#define STEADY_LAGS 8
#define VARYING_SIZE (-1)
#define TWIN_SEARCH MIB /* to either side of a call */

/* One frame of one thread, by its sp and address. */
struct sighting {
    u64 frame, callers; /* hashes */
    u64 since;          /* when it was first seen under these callers */
    bool is_confirmed;  /* and it has been again */
};

/* Sums in which older looks count for less. */
struct thread_history {
    i32 tid;
    u64 last_look;
    double looks, changes, time;
};

struct known_call {
    struct {
        u64 module, offset;
    } key;
    bool has_twin;
};

/* The two arrays forget what collides. */
struct stack_history {
    TABLE(struct known_call) calls;
    struct sighting sightings[SIGHTINGS];
    struct thread_history threads[THREADS];
};

struct stack_history *stack_history_create(void)
{
    return xzalloc(1, sizeof(struct stack_history));
}

void stack_history_destroy(struct stack_history *history)
{
    if (history)
        table_deinit(&history->calls);
    free(history);
}

static struct thread_history *thread_of(struct stack_history *history, i32 tid, u64 now)
{
    struct thread_history *thread = &history->threads[(u32)tid % THREADS];
    if (thread->tid != tid)
        *thread = (struct thread_history){.tid = tid, .last_look = now};
    return thread;
}

static void note_look(struct thread_history *thread, unsigned changes, u64 now)
{
    thread->looks = thread->looks * KEPT_EACH_LOOK + 1;
    thread->changes = thread->changes * KEPT_EACH_LOOK + changes;
    thread->time = thread->time * KEPT_EACH_LOOK + (double)(now - MIN(now, thread->last_look));
    thread->last_look = now;
}

/* Notes the frames from the root down to `last`. Returns since when that one has had its callers.
 */
static u64 note_frames(struct stack_history *history, const struct record *record, size_t last,
                       u64 now)
{
    struct walked_frames frames = record->sample.frames;
    u64 callers = (u32)record->tid, since = now;
    unsigned changes = 0;
    for (size_t i = frames.count; i-- > last;) {
        if (!frames.items[i].sp)
            continue;
        u64 frame =
            hash_mix(hash_mix((u32)record->tid, frames.items[i].sp), frames.items[i].address);
        struct sighting *seen = &history->sightings[frame % SIGHTINGS];
        if (seen->frame == frame && seen->callers != callers)
            changes = seen->is_confirmed ? 1 : WEIGHT_OF_QUICK_CHANGE;
        if (seen->frame == frame && seen->callers == callers)
            seen->is_confirmed = true;
        else
            *seen = (struct sighting){frame, callers, now, false};
        since = seen->since;
        callers = hash_mix(callers, frame);
    }
    note_look(thread_of(history, record->tid, now), changes, now);
    return since;
}

static bool changes_too_often(const struct thread_history *thread)
{
    return thread->changes > MOST_CHANGES_A_LOOK * thread->looks;
}

static bool may_have_changed(const struct thread_history *thread, u64 lag)
{
    return thread->changes * (double)lag > MOST_RISK * thread->time;
}

/* Of the frame that makes the call that ends at `end`. 0 for a jump, or if it is not known. */
static i32 frame_size(struct walker *walker, struct module *module, u64 end)
{
    struct rule_query query = {module, end - 1, false, NULL};
    const struct rule *rule = rule_cache_find(&walker->rules, &query, FROM_TABLES);
    if (rule->kind != RULE_OFFSETS || rule->cfa_offset <= WORD)
        return 0;
    i32 size = rule->cfa_offset;
    if (rule->cfa_register == walker->rules.arch->sp && !rule->loads_base)
        return size;
    rule = rule_cache_find(&walker->rules, &query, FROM_PROLOGUE);
    return rule->kind == RULE_OFFSETS ? size + rule->cfa_offset : VARYING_SIZE;
}

/* A twin is another way to the same function, which may put its frame at the same place. */
static bool find_twin(struct walker *walker, struct code_place call, u64 target)
{
    u64 start = call.offset - MIN(call.offset, TWIN_SEARCH);
    AUTO_FREE u8 *code = xalloc(2 * TWIN_SEARCH);
    size_t size = file_read_at(call.module->image->file->fd, code, 2 * TWIN_SEARCH, start);
    i32 own = frame_size(walker, call.module, call.offset);
    for (size_t at = 0, found;
         (found = walker->rules.arch->find_way_to(code + at, size - at, start + at, target));) {
        if (start + (at += found) == call.offset)
            continue;
        i32 other = frame_size(walker, call.module, start + at);
        if (!own || !other || other == own)
            return true;
    }
    return false;
}

static bool has_twin(struct stack_history *history, struct walker *walker, struct code_place call,
                     struct code_place callee)
{
    struct known_call wanted = {.key = {call.module->id, call.offset}};
    bool is_new;
    struct known_call *known = table_add(&history->calls, wanted.key, &is_new);
    u64 target = is_new ? call_target(&walker->calls, call, callee) : 0;
    if (target)
        known->has_twin = find_twin(walker, call, target);
    return known->has_twin;
}

/*
 * Whether the code shows no other way to the frame at `last` than the one that was read. Its own
 * caller must call it by name, as any function might be behind a pointer.
 */
static bool is_only_way(struct stack_history *history, struct walker *walker,
                        struct walked_frames frames, size_t last)
{
    const struct walked_frame *first = &frames.items[last], *callee = first;
    for (const struct walked_frame *caller = callee + 1; caller <= vec_last(&frames); caller++) {
        if (!caller->sp)
            continue;
        if (caller->kind != FRAME_NATIVE || callee->kind != FRAME_NATIVE)
            return false;
        struct code_place from = {caller->module, caller->offset + 1};
        struct code_place to = {callee->module, callee->offset};
        if ((callee == first && call_check(&walker->calls, from, to) < CALL_BY_JUMP) ||
            has_twin(history, walker, from, to))
            return false;
        callee = caller;
    }
    return true;
}

/* Why the frame at `last` has no caller in the copy, for a stack that was read too late. */
static enum walk_end why_not_copied(const struct arch *arch, const struct sample *sample,
                                    size_t last)
{
    const struct walked_frame *frame = &sample->frames.items[last];
    u64 start = sample->frames.items[0].sp;
    if (frame->sp && start && frame->sp - start > sample->stack_size)
        return WALK_CUT_OTHER_STACK;
    bool is_short = copy_ends_at_page(arch, start, sample->stack_size);
    if (is_short && frame->kind == FRAME_OF_RUNTIME)
        return WALK_CUT_OTHER_STACK;
    return is_short ? WALK_CUT_HOLE : WALK_CUT_LATE;
}

static void cut_after(struct sample *sample, size_t last, enum walk_end end)
{
    for (; sample->frames.count > last + 1; sample->frames.count--)
        sample->callchain.count -= 1 + (vec_last(&sample->frames)->kind == FRAME_TAIL_CALL);
    sample->walk_end = end;
}

void completion_review(struct stack_history *history, struct walker *walker, struct record *record)
{
    struct sample *sample = &record->sample;
    u64 lag = sample->read_lag, now = record->time + lag, since = now;
    size_t last = 0; /* of the frames that the copy gave */
    while (last + 1 < sample->frames.count && !sample->frames.items[last + 1].is_read_later)
        last++;
    if (sample->walk_end == WALK_CUT_LATE || sample->walk_end == WALK_CUT_STACK) {
        enum walk_end end = why_not_copied(walker->rules.arch, sample, last);
        cut_after(sample, last, end == WALK_CUT_LATE ? sample->walk_end : end);
        return;
    }
    if (last + 1 == sample->frames.count)
        return;
    bool has_root = sample->walk_end == WALK_COMPLETED;
    /* Goroutines share their frames on the system stack, and the copy says whose turn it was. */
    bool is_shared = sample->frames.items[last].kind == FRAME_OF_RUNTIME;
    if (has_root)
        since = note_frames(history, record, last + is_shared, now);
    const struct thread_history *thread = thread_of(history, record->tid, now);
    if (changes_too_often(thread) || may_have_changed(thread, lag))
        cut_after(sample, last, WALK_CUT_CHANGING);
    else if (lag > FRESH_LAG && since + STEADY_LAGS * lag > record->time &&
             !(has_root && is_only_way(history, walker, sample->frames, last)))
        cut_after(sample, last, why_not_copied(walker->rules.arch, sample, last));
}

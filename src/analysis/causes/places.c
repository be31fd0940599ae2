#include "analysis/causes/places.h"

#include "base/clock.h"
#include "base/text.h"

#define FEWEST_ROUNDS 5 /* of a wait that is part of a thread's work */
#define IDLE_PART 50    /* of its life, at most, is all that an idle thread works */
#define LEAVING_TIME (10 * MILLISECOND)
#define MOST_WRAPPERS 6
#define DEPTH_OF_SCRIPTS 1000 /* their interpreter's frames, above them, may be folded away */

/* The samples of waiting that have one stack, and wait on the same kind of thing. */
struct variety {
    struct {
        u32 stack;
        u16 medium, has_timed_out;
    } key;
    struct wait_story story;
    u32 sample, place;
    u64 time;
};

struct sample_times {
    u64 timed_out, by_waiters, count;
};

/* A function that waits pass through, on their way to the C library. */
struct passage {
    u32 key;
    u32 caller; /* a function, plus one */
    bool has_many_callers;
};

struct thread_place {
    struct {
        u32 life, place;
    } key;
    u64 count;
    u32 depth;
};

struct grouping {
    struct places *places;
    const struct wakers *wakers;
    const struct history *history;
    const struct profile *profile;
    struct symbolizer *symbolizer;
    struct sample_times *times; /* by sample */
    TABLE(struct variety) varieties;
    TABLE(struct passage) passages;
    TABLE(struct thread_place) thread_places;
    u32_vec locations;
};

const char *wait_subject_name(enum wait_subject subject)
{
    static const char *const names[] = {NULL,     "cpu",  "lock", "thread", "child", "timer",
                                        "socket", "pipe", "disk", "device", "event", "memory"};
    return names[subject];
}

static enum wait_subject subject_of(const struct variety *variety)
{
    static const enum wait_subject by_medium[MEDIUM_COUNT] = {ON_UNKNOWN, ON_TIMER,  ON_EVENT,
                                                              ON_DEVICE,  ON_DISK,   ON_PIPE,
                                                              ON_SOCKET,  ON_SOCKET, ON_SOCKET};
    static const enum wait_subject by_kind[WAIT_KIND_COUNT] = {
        [WAIT_RUNNABLE] = ON_CPU, [WAIT_CONDITION] = ON_THREAD, [WAIT_SEMAPHORE] = ON_THREAD,
        [WAIT_JOIN] = ON_THREAD,  [WAIT_FUTEX] = ON_THREAD,     [WAIT_CHILD] = ON_CHILD,
        [WAIT_SLEEP] = ON_TIMER,  [WAIT_PAGE_FAULT] = ON_MEMORY};
    enum wait_kind kind = variety->story.kind;
    return wait_is_on_lock(kind) ? ON_LOCK
           : kind == WAIT_IO     ? by_medium[variety->key.medium]
                                 : by_kind[kind];
}

struct waiter {
    struct {
        u64 object, life;
    } key;
    u64 count;
};

/* It lasted to the end, or its thread was only woken to leave. The first thread ends the run. */
static bool is_ended_by_exit(const struct history *history, struct wait_ref ref)
{
    const struct life *life = &history->lives.items[ref.life];
    return life->exit ? life->key != life->pid && life->exit <= ref.end + LEAVING_TIME &&
                            !history_next_wait(history, life, ref.segment, 1)
                      : ref.end >= history->end;
}

/* `by_waiters` is the time of waits that were ended by a thread which often waits there too. */
static void add_up_samples(struct grouping *grouping)
{
    const struct history *history = grouping->history;
    TABLE(struct waiter) waiters = {0};
    vec_each (ref, &grouping->wakers->waits) {
        const struct history_sample *sample =
            &history->samples.items[wait_at(history, *ref)->sample];
        struct waiter wanted = {.key = {history_object(history, sample), sample->life}};
        if (sample->address)
            table_get(&waiters, wanted.key)->count++;
    }
    vec_each (ref, &grouping->wakers->waits) {
        const struct life_segment *wait = wait_at(history, *ref);
        const struct history_sample *sample = &history->samples.items[wait->sample];
        struct sample_times *times = &grouping->times[wait->sample];
        times->count += !is_ended_by_exit(history, *ref);
        times->timed_out += wait->ending.kind == ENDING_TIMEOUT ? wait->time : 0;
        if (!wait->waker_count || !sample->address)
            continue;
        struct waiter wanted = {
            .key = {history_object(history, sample), waker_of(grouping->wakers, wait, 0)}};
        const struct waiter *waker = table_find(&waiters, wanted.key);
        times->by_waiters += waker && waker->count >= FEWEST_ROUNDS ? wait->time : 0;
    }
    table_deinit(&waiters);
}

/* A wait that runs into its timeout is a sleep, unless a socket could have ended it. */
static struct wait_story story_of(struct grouping *grouping, const struct variety *variety)
{
    profile_list_locations(grouping->profile, variety->key.stack, &grouping->locations);
    struct wait_story story = wait_story_of(grouping->symbolizer, &grouping->locations);
    if (variety->key.has_timed_out && !wait_is_on_lock(story.kind) &&
        variety->key.medium != MEDIUM_TIMER && variety->key.medium < MEDIUM_SOCKET)
        story.kind = WAIT_SLEEP;
    return story;
}

static void find_varieties(struct grouping *grouping)
{
    const struct history *history = grouping->history;
    vec_each (sample, &history->samples) {
        u32 id = (u32)(sample - history->samples.items);
        grouping->places->by_sample[id] = NO_PLACE;
        if (!sample->code)
            continue;
        struct variety wanted = {.key = {sample->stack, sample->medium,
                                         grouping->times[id].timed_out > sample->worth / 2}};
        bool is_new;
        struct variety *variety = table_add(&grouping->varieties, wanted.key, &is_new);
        if (is_new)
            *variety = (struct variety){wanted.key, story_of(grouping, variety), id, 0, 0};
        variety->time += sample->worth;
        grouping->places->by_sample[id] = table_id(&grouping->varieties, variety);
    }
}

/* The real functions of a variety's stack, from the one that has its site. Returns their count. */
static size_t list_passage(struct grouping *grouping, const struct variety *variety, u32 *frames)
{
    size_t count = 0;
    profile_list_locations(grouping->profile, variety->key.stack, &grouping->locations);
    vec_each (location, &grouping->locations) {
        struct location_names names = symbolizer_name(grouping->symbolizer, *location);
        if (count <= MOST_WRAPPERS && (count || variety->story.site - names.first < names.count))
            frames[count++] = names.first + names.count - 1;
    }
    return count;
}

static u32 function_of(const struct grouping *grouping, u32 frame)
{
    return frame == NO_FRAME ? NO_FRAME : grouping->symbolizer->frames.items[frame].function;
}

static void find_passages(struct grouping *grouping)
{
    u32 frames[MOST_WRAPPERS + 1];
    vec_each (variety, &grouping->varieties) {
        size_t count =
            variety->story.kind == WAIT_RUNNABLE ? 0 : list_passage(grouping, variety, frames);
        for (size_t i = 0; i + 1 < count; i++) {
            struct passage *passage =
                table_get(&grouping->passages, function_of(grouping, frames[i]));
            u32 caller = function_of(grouping, frames[i + 1]) + 1;
            passage->has_many_callers |= passage->caller && passage->caller != caller;
            passage->caller = caller;
        }
    }
}

static bool sounds_like_waiting(const char *name)
{
    static const char *const words[] = {"wait", "sleep", "poll", "select", "read",  "recv", "write",
                                        "send", "park",  "nap",  "delay",  "futex", "pause"};
    array_each (word, words)
        if (name_has_word(name, *word))
            return true;
    return false;
}

/* A function through which several others wait tells nothing apart, nor does one with no name. */
static size_t count_wrappers(const struct grouping *grouping, const u32 *frames, size_t count)
{
    size_t wrappers = 0;
    for (size_t i = 0; i + 1 < count; i++) {
        const struct function *function = symbolizer_function(grouping->symbolizer, frames[i]);
        const struct passage *passage =
            table_find(&grouping->passages, function_of(grouping, frames[i]));
        if (function_has_name(function) && !sounds_like_waiting(function->name))
            break;
        if (function_has_name(function) ? passage && passage->has_many_callers : wrappers == i)
            wrappers = i + 1;
    }
    return wrappers;
}

static u32 telling_site(struct grouping *grouping, const struct variety *variety)
{
    u32 frames[MOST_WRAPPERS + 1];
    size_t count = variety->story.kind == WAIT_RUNNABLE || variety->story.kind == WAIT_OWN_LOCK
                       ? 0
                       : list_passage(grouping, variety, frames);
    size_t wrappers = count_wrappers(grouping, frames, count);
    const struct function *found =
        wrappers ? symbolizer_function(grouping->symbolizer, frames[wrappers]) : NULL;
    return found && function_has_name(found) && !function_is_library(found) &&
                   !function_is_start(found) &&
                   !function_is_script(symbolizer_function(grouping->symbolizer, frames[0]))
               ? frames[wrappers]
               : variety->story.site;
}

static void make_places(struct grouping *grouping)
{
    u64_vec heaviest = {0};
    vec_each (variety, &grouping->varieties) {
        u32 site = telling_site(grouping, variety);
        struct place wanted = {
            .key = {function_of(grouping, site), variety->story.kind, subject_of(variety)}};
        struct place *place = table_get(&grouping->places->all, wanted.key);
        variety->place = table_id(&grouping->places->all, place);
        vec_extend_to(&heaviest, grouping->places->all.count);
        place->time += variety->time;
        if (variety->time < heaviest.items[variety->place])
            continue;
        heaviest.items[variety->place] = variety->time;
        place->site = site;
        place->sample = variety->sample;
        place->label = variety->story.label;
        place->language = variety->story.language;
        place->is_of_runtime = variety->story.is_of_runtime;
    }
    vec_deinit(&heaviest);
}

/* Threads that take turns at a semaphore of their process use it as a lock. */
static void find_semaphore_locks(struct grouping *grouping)
{
    const struct history *history = grouping->history;
    AUTO_FREE u64 *by_waiters = xzalloc(grouping->varieties.count + 1, sizeof(u64));
    for (size_t i = 0; i < history->samples.count; i++)
        if (grouping->places->by_sample[i] != NO_PLACE)
            by_waiters[grouping->places->by_sample[i]] += grouping->times[i].by_waiters;
    vec_each (variety, &grouping->varieties)
        if (variety->story.kind == WAIT_SEMAPHORE &&
            by_waiters[table_id(&grouping->varieties, variety)] > variety->time / 3)
            variety->story.kind = WAIT_SHARED_SEMAPHORE;
}

static u32 depth_of(struct grouping *grouping, u32 stack)
{
    u32 depth = 0;
    profile_list_locations(grouping->profile, stack, &grouping->locations);
    bool has_scripts = script_rank_among(grouping->symbolizer, &grouping->locations);
    vec_each (location, &grouping->locations) {
        struct location_names names = symbolizer_name(grouping->symbolizer, *location);
        const struct function *function =
            symbolizer_function(grouping->symbolizer, names_own_frame(names));
        depth += has_scripts ? function_is_script(function) : !function_is_library(function);
    }
    return depth + (has_scripts ? DEPTH_OF_SCRIPTS : 0);
}

static void place_samples(struct grouping *grouping)
{
    const struct history *history = grouping->history;
    for (size_t i = 0; i < history->samples.count; i++) {
        u32 *id = &grouping->places->by_sample[i];
        if (*id >= grouping->varieties.count)
            continue;
        const struct variety *variety = &grouping->varieties.items[*id];
        struct place *place = &grouping->places->all.items[ *id = variety->place];
        struct thread_place wanted = {.key = {history->samples.items[i].life, *id}};
        bool is_new;
        struct thread_place *own = table_add(&grouping->thread_places, wanted.key, &is_new);
        own->count += grouping->times[i].count;
        own->depth = is_new ? depth_of(grouping, variety->key.stack) : own->depth;
        place->count += grouping->times[i].count;
        place->threads += is_new;
    }
}

static bool is_call(const struct grouping *grouping, const struct place *place, const char *start)
{
    const struct syscall *call =
        wait_label_of_code(grouping->history->samples.items[place->sample].code).call;
    return call && text_starts(call->name, start);
}

/* A thread that waits here has work in hand, wherever that is. */
static bool is_never_idle(const struct grouping *grouping, const struct place *place)
{
    u8 medium = grouping->history->samples.items[place->sample].medium;
    enum wait_subject subject = place->key.subject;
    return subject == ON_CPU || subject == ON_LOCK || subject == ON_DISK || subject == ON_MEMORY ||
           is_call(grouping, place, "write") || is_call(grouping, place, "send") ||
           (medium == MEDIUM_OUTBOUND_SOCKET && place->count >= FEWEST_ROUNDS);
}

/* An event loop, a listener, and a thread that a condition or a child wakes have nothing in hand.
 */
static bool may_be_busy(const struct grouping *grouping, const struct place *place)
{
    enum wait_subject subject = place->key.subject;
    return (subject == ON_TIMER || subject == ON_SOCKET || subject == ON_PIPE ||
            subject == ON_CHILD) &&
           place->count >= FEWEST_ROUNDS && !is_call(grouping, place, "epoll") &&
           !is_call(grouping, place, "accept") && !is_call(grouping, place, "futex") &&
           grouping->history->samples.items[place->sample].medium != MEDIUM_SERVED_SOCKET;
}

/* A thread waits for work near its outermost loop. A wait that lies deeper is part of the work. */
static void judge_idleness(struct grouping *grouping)
{
    struct places *places = grouping->places;
    AUTO_FREE u32 *shallowest = xzalloc(grouping->history->lives.count + 1, sizeof(u32));
    vec_each (place, &places->all) {
        place->is_idle = !is_never_idle(grouping, place);
        place->awaits_client =
            is_call(grouping, place, "accept") || (!place->count && place->key.subject != ON_TIMER);
    }
    vec_each (own, &grouping->thread_places) {
        const struct place *place = &places->all.items[own->key.place];
        u32 *depth = &shallowest[own->key.life];
        if (place->is_idle && place->site != NO_FRAME && (!*depth || own->depth < *depth))
            *depth = own->depth;
    }
    vec_each (own, &grouping->thread_places) {
        struct place *place = &places->all.items[own->key.place];
        bool is_between_scripts =
            grouping->history->lives.items[own->key.life].language && own->depth < DEPTH_OF_SCRIPTS;
        if (own->depth > shallowest[own->key.life] && own->count >= FEWEST_ROUNDS &&
            !is_between_scripts && may_be_busy(grouping, place))
            place->is_idle = false;
    }
}

/* Each is counted at the place of its longest wait. */
void places_count_idle_threads(struct places *places, const struct history *history)
{
    vec_each (life, &history->lives) {
        u64 idle = 0, all = 0, longest = 0;
        struct place *home = NULL;
        vec_each (segment, &life->segments) {
            struct place *place = segment->state == STATE_BLOCKED
                                      ? &places->all.items[places->by_sample[segment->sample]]
                                      : NULL;
            all += segment->time;
            if (!place || !place->is_idle)
                continue;
            idle += segment->time;
            home = segment->time > longest ? place : home;
            longest = MAX(longest, segment->time);
        }
        if (home && all - idle < all / IDLE_PART) {
            home->idle_threads++;
            places->idle_threads++;
        }
    }
}

void places_init(struct places *places, const struct wakers *wakers, const struct profile *profile,
                 struct symbolizer *symbolizer)
{
    size_t samples = wakers->history->samples.count;
    struct grouping grouping = {.places = places,
                                .wakers = wakers,
                                .history = wakers->history,
                                .profile = profile,
                                .symbolizer = symbolizer,
                                .times = xzalloc(samples + 1, sizeof(*grouping.times))};
    *places = (struct places){.by_sample = xzalloc(samples + 1, sizeof(u32))};
    add_up_samples(&grouping);
    find_varieties(&grouping);
    find_semaphore_locks(&grouping);
    find_passages(&grouping);
    make_places(&grouping);
    place_samples(&grouping);
    judge_idleness(&grouping);
    free(grouping.times);
    table_deinit(&grouping.varieties);
    table_deinit(&grouping.passages);
    table_deinit(&grouping.thread_places);
    vec_deinit(&grouping.locations);
}

void places_deinit(struct places *places)
{
    table_deinit(&places->all);
    free(places->by_sample);
}

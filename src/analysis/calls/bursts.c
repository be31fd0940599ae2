#include "analysis/calls/bursts.h"

#include "analysis/calls/lengths.h"
#include "base/clock.h"

#define FEWEST_TURNS 40
#define LONGER_BY 10 /* than the median */
#define SHORTEST_BURST MILLISECOND
#define FEWEST_BURSTS 2
#define FEW_PART 10     /* of the turns, at most, are bursts */
#define BURSTS_PART 100 /* of the turns' time, at least, is theirs */
#define WORKING_PART 10 /* of all running, at least, is that of their threads */
#define NEAR_PART 3
#define MOST_OF_CROWD 32
#define FEWEST_SAMPLES 10
#define LEAST_IN_BURSTS (20 * MILLISECOND)
#define NOTABLE_WAIT 15   /* as the next */
#define EXPLAINS_ABOVE 50 /* percent of the extra time */

/* The turns of all threads that return to one place. */
struct shift {
    u32 key;
    span_list turns;
    span_list crowds; /* each has several short turns, which were merged with their waits */
    u64_vec lengths;  /* of both, but only some of a large crowd */
    u64 count, ran;
};

static u32 place_of(const struct inquiry *inquiry, const struct life_segment *segment)
{
    return segment->state == STATE_BLOCKED ? inquiry->places.by_sample[segment->sample] : NO_PLACE;
}

static u32 find_home(const struct inquiry *inquiry, const struct life *life)
{
    TABLE(struct {
        u32 key;
        u64 count;
    })
    counts = {0};
    u32 home = NO_PLACE;
    u64 most = 0;
    vec_each (segment, &life->segments) {
        u32 place = place_of(inquiry, segment);
        if (place == NO_PLACE || !inquiry_place(inquiry, place)->is_idle ||
            inquiry_place(inquiry, place)->site == NO_FRAME)
            continue;
        u64 count = table_get(&counts, place)->count += segment->turns;
        home = count > most ? place : home;
        most = MAX(most, count);
    }
    table_deinit(&counts);
    return home != NO_PLACE && inquiry_place(inquiry, home)->is_of_runtime ? NO_PLACE : home;
}

/* Any wait that may have been for work ends one. Among other waits, a sleep only looks idle. */
static bool ends_turn(const struct inquiry *inquiry, const struct life_segment *segment, u32 home)
{
    u32 id = place_of(inquiry, segment);
    if (id == NO_PLACE || id == home || segment_is_unseen(inquiry->history, segment))
        return id != NO_PLACE;
    const struct place *place = inquiry_place(inquiry, id);
    if (place->key.subject == inquiry_place(inquiry, home)->key.subject)
        return place->is_idle || place->site == NO_FRAME;
    return place->is_idle && place->key.subject != ON_TIMER;
}

static void add_crowd(struct shift *shift, struct span span, u64 idle, u64 turns)
{
    u64 busy = span.end - span.start - MIN(idle, span.end - span.start);
    if (!busy)
        return;
    vec_push(&shift->crowds, span);
    shift->count += MAX(turns, 1);
    for (u64 i = 0; i < MIN(MAX(turns, 1), MOST_OF_CROWD); i++)
        vec_push(&shift->lengths, busy / MAX(turns, 1));
}

/* What comes before its first wait and after its last is no turn. */
static void add_turns(struct shift *shift, const struct inquiry *inquiry, u32 id)
{
    const struct life *life = &inquiry->history->lives.items[id];
    const struct life_segment *all = life->segments.items;
    u64 since = 0;
    for (size_t first = 0, next; first < life->segments.count; first = next) {
        u64 idle = 0, turns = 0;
        for (next = first; next < life->segments.count && all[next].start == all[first].start;
             next++) {
            bool is_end = ends_turn(inquiry, &all[next], shift->key);
            idle += is_end ? all[next].time : 0;
            turns += is_end ? all[next].turns : 0;
        }
        if (first && all[first].start != all[first - 1].end) /* its state was unknown */
            since = 0;
        if (!idle)
            continue;
        if (since && since < all[first].start) {
            vec_push(&shift->turns, (struct span){since, all[first].start, id});
            shift->count++;
            vec_push(&shift->lengths, all[first].start - since);
        }
        add_crowd(shift, (struct span){all[first].start, all[first].end, id}, idle, turns);
        since = all[first].end;
    }
    shift->ran += life->ran;
}

static bool *find_common(struct inquiry *inquiry, const struct place *home, size_t *count)
{
    u32_vec functions = {0};
    lineup_list_functions(&inquiry->lineup, home->sample, &functions);
    *count = inquiry->lineup.symbolizer->functions.count;
    bool *is_common = xzalloc(*count + 1, sizeof(bool));
    vec_each (function, &functions)
        is_common[*function] = true;
    vec_deinit(&functions);
    return is_common;
}

static bool runs(struct lineup *lineup, const struct span *span, const struct deed *deed)
{
    const struct history *history = lineup->history;
    const struct life *life = &history->lives.items[span->life];
    struct suspect work = {.key = {NULL, SUSPECT_WORK,
                                   lineup->symbolizer->frames.items[deed->culprit.frame].function}};
    size_t end = history_count_samples(history, life, span->end);
    for (size_t i = history_count_samples(history, life, span->start); i < end; i++)
        if (lineup_matches(lineup, &work, &(struct charge){life->samples.items[i], span->life, 0}))
            return true;
    return false;
}

static bool is_own_work(const struct deed *deed)
{
    return deed->kind == DEED_OWN_WORK && deed->samples >= FEWEST_SAMPLES;
}

static bool does_own_work(struct lineup *lineup, const struct span *span,
                          const struct contrast *contrast)
{
    vec_each (deed, &contrast->deeds)
        if (is_own_work(deed) && runs(lineup, span, deed))
            return true;
    return false;
}

/* After a `first` comparison, only the long turns that do work of their own are bursts. */
static struct bursts compare(struct inquiry *inquiry, const struct recording *recording,
                             const struct shift *shift, u64 least, const struct contrast *first)
{
    struct bursts bursts = {.home = inquiry_place(inquiry, shift->key),
                            .turns = shift->count,
                            .median = lengths_quantile(&shift->lengths, 500)};
    span_list others = {0};
    vec_each (turn, &shift->turns) {
        bool is_slow = turn->end - turn->start >= least &&
                       (!first || does_own_work(&inquiry->lineup, turn, first));
        vec_push(is_slow ? &bursts.slow : &others, *turn);
        bursts.longest = MAX(bursts.longest, is_slow ? turn->end - turn->start : 0);
    }
    vec_each (crowd, &shift->crowds)
        vec_push(&others, *crowd);
    size_t count;
    AUTO_FREE bool *is_common = find_common(inquiry, bursts.home, &count);
    if (bursts.slow.count)
        contrast_init(&bursts.contrast, &(struct contrast_setup){inquiry,
                                                                 recording,
                                                                 &bursts.slow,
                                                                 &others,
                                                                 bursts.turns - bursts.slow.count,
                                                                 is_common,
                                                                 count,
                                                                 {.holds_idle = true}});
    vec_deinit(&others);
    return bursts;
}

static double time_in(const struct bursts *bursts)
{
    return bursts->contrast.slow * (double)bursts->slow.count;
}

/* A turn that only waited for a CPU, or that no sample explains, tells nothing of the program. */
static bool is_worth_telling(const struct bursts *bursts)
{
    const struct contrast *contrast = &bursts->contrast;
    const struct deed *chief = contrast->deeds.items;
    double named = 0;
    vec_each (deed, &contrast->deeds)
        named += deed->kind <= DEED_WAIT ? contrast_percent(contrast, deed) : 0;
    return bursts->slow.count >= FEWEST_BURSTS && bursts->slow.count <= bursts->turns / FEW_PART &&
           time_in(bursts) * BURSTS_PART >= contrast->other * (double)contrast->other_count &&
           time_in(bursts) >= LEAST_IN_BURSTS && contrast->deeds.count &&
           chief->kind <= DEED_WAIT && chief->culprit.frame != NO_FRAME &&
           (chief->kind == DEED_WAIT || chief->samples >= FEWEST_SAMPLES) &&
           (chief->kind != DEED_COMMON_WORK || named > EXPLAINS_ABOVE);
}

/* A wait that a thread has only while it starts up is not one for work. */
static bool come_home(const struct inquiry *inquiry, const struct bursts *bursts, u32 home)
{
    size_t returns = 0;
    vec_each (span, &bursts->slow) {
        const struct life *life = &inquiry->history->lives.items[span->life];
        size_t next = life_count_before(life, span->end);
        while (next < life->segments.count &&
               place_of(inquiry, &life->segments.items[next]) != home)
            next++;
        returns += next < life->segments.count;
        if (2 * returns >= bursts->slow.count)
            return true;
    }
    return false;
}

/* Turns that only follow each other with no pause come in every length. */
static bool stand_apart(const u64_vec *lengths, u64 least)
{
    size_t slow = 0, near = 0;
    vec_each (length, lengths) {
        slow += *length >= least;
        near += *length < least && *length >= least / NEAR_PART;
    }
    return near < slow;
}

/* A server that is kept busy never waits, and so has long turns of its usual work too. */
static struct bursts judge(struct inquiry *inquiry, const struct recording *recording,
                           struct shift *shift)
{
    vec_sort(&shift->lengths, compare_u64);
    u64 least = MAX(lengths_slow_from(&shift->lengths, LONGER_BY), SHORTEST_BURST);
    struct bursts bursts = compare(inquiry, recording, shift, least, NULL);
    bool has_own_work = false, has_wait = false;
    vec_each (deed, &bursts.contrast.deeds) {
        has_own_work |= is_own_work(deed);
        has_wait |=
            deed->kind == DEED_WAIT && contrast_percent(&bursts.contrast, deed) > NOTABLE_WAIT;
    }
    if (has_own_work && !has_wait) {
        struct bursts narrower = compare(inquiry, recording, shift, least, &bursts.contrast);
        bursts_deinit(&bursts);
        return narrower;
    }
    if (bursts.contrast.deeds.count && bursts.contrast.deeds.items[0].kind == DEED_COMMON_WORK &&
        !stand_apart(&shift->lengths, least))
        bursts_deinit(&bursts);
    return bursts;
}

void bursts_find(struct bursts *bursts, struct inquiry *inquiry, const struct recording *recording)
{
    const struct history *history = inquiry->history;
    TABLE(struct shift) shifts = {0};
    u64 ran = 0;
    *bursts = (struct bursts){0};
    for (u32 life = 0; inquiry->kind && !history->blur && life < history->lives.count; life++) {
        u32 home = find_home(inquiry, &history->lives.items[life]);
        ran += history->lives.items[life].ran;
        if (home != NO_PLACE)
            add_turns(table_get(&shifts, home), inquiry, life);
    }
    vec_each (shift, &shifts) {
        struct bursts found = {0};
        if (shift->count >= FEWEST_TURNS && shift->ran >= ran / WORKING_PART)
            found = judge(inquiry, recording, shift);
        if (is_worth_telling(&found) && time_in(&found) > time_in(bursts) &&
            come_home(inquiry, &found, shift->key)) {
            bursts_deinit(bursts);
            *bursts = found;
        } else {
            bursts_deinit(&found);
        }
        vec_deinit(&shift->turns);
        vec_deinit(&shift->crowds);
        vec_deinit(&shift->lengths);
    }
    table_deinit(&shifts);
}

void bursts_deinit(struct bursts *bursts)
{
    vec_deinit(&bursts->slow);
    contrast_deinit(&bursts->contrast);
}

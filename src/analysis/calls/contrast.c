#include "analysis/calls/contrast.h"

#include <math.h>

#define MOST_DEEDS 4
#define MOST_OWN_WORKS 3
#define FEWEST_SAMPLES 3
#define FEWEST_COMMON_SAMPLES 10 /* a sample's own interrupt makes a short call slow */
#define SMALLEST_DEED 0.03       /* of a slow one's length */
#define STRAY_SAMPLES                                                                              \
    0.005               /* in the others, for each in the slow ones, of work that is theirs alone */
#define MOSTLY_SLOW 0.8 /* of all its time; and it has so many times the share in them */
#define DENSER_BY 4
#define LARGEST_CHANCE 0.001 /* that the others run it as well, and their samples missed it */
#define NEARLY_AS_MUCH 0.9
#define HELPERS_SHARE 0.6
#define CAUSES_SHARE 0.3

struct sides {
    const struct contrast_setup *setup;
    struct contrast *contrast;
    struct lineup *lineup;
    struct span_account slow, other;
    u32_vec functions;
    bool *is_shared; /* by sample: it lies in one of the others too, as goroutines' calls overlap */
};

struct function_time {
    u32 key;
    u32 depth;   /* below the common frames */
    u32 caller;  /* at that depth, unless it is 1 */
    u32 samples; /* that only slow ones have */
    double slow, other;
    const struct charge *last;
};

typedef TABLE(struct function_time) function_times;

static size_t sample_count(const struct contrast_setup *setup)
{
    return setup->inquiry->history->samples.count + 1;
}

static double sum_of(const charge_list *charges)
{
    double sum = 0;
    vec_each (charge, charges)
        sum += charge->time;
    return sum;
}

static void add_times(struct sides *sides, const charge_list *charges, bool is_slow,
                      function_times *times)
{
    const struct contrast_setup *setup = sides->setup;
    const u32_vec *functions = &sides->functions;
    AUTO_FREE bool *is_counted = xclone(sides->is_shared, sample_count(setup));
    vec_each (charge, charges) {
        u32 count = 0;
        lineup_list_functions(sides->lineup, charge->sample, &sides->functions);
        while (count < functions->count && !(functions->items[count] < setup->function_count &&
                                             setup->is_common[functions->items[count]]))
            count++;
        for (u32 i = 0; i < count; i++) {
            struct function_time *time = table_get(times, functions->items[i]);
            if (is_slow && (!time->depth || count - i < time->depth)) {
                time->depth = count - i;
                time->caller = i + 1 < count ? functions->items[i + 1] : NO_FRAME;
            }
            if (time->last == charge)
                continue;
            *(is_slow ? &time->slow : &time->other) += charge->time;
            time->samples += !is_counted[charge->sample];
            time->last = charge;
        }
        is_counted[charge->sample] = true;
    }
}

/* 2 if the others never run it, 1 if they seldom do, else 0. */
static int seen_rarity(const struct sides *sides, const struct function_time *time, double slow,
                       double other)
{
    if (time->samples < FEWEST_SAMPLES ||
        function_is_main(&sides->lineup->symbolizer->functions.items[time->key]))
        return 0;
    if (time->other <= STRAY_SAMPLES * time->samples * sides->other.worth)
        return 2;
    return time->slow >= MOSTLY_SLOW * (time->slow + time->other) &&
           time->slow / slow > DENSER_BY * time->other / other;
}

/* A small part of a function that both sides run may have all its samples on one by chance. */
static int rarity_of(const struct sides *sides, const function_times *times,
                     const struct function_time *time, double slow, double other)
{
    int rarity = seen_rarity(sides, time, slow, other);
    const struct function_time *caller = rarity ? table_find(times, time->caller) : NULL;
    if (!caller || caller->other <= 0 || seen_rarity(sides, caller, slow, other))
        return rarity;
    double chance = pow(MAX(1 - time->slow / caller->slow, 0), caller->other / sides->other.worth);
    return chance <= LARGEST_CHANCE ? rarity : 0;
}

/*
 * The outermost function that only slow ones run is where they part from the others. Failing that,
 * it is the innermost that the others seldom run. Returns NO_FRAME if there is none.
 */
static u32 find_own_work(struct sides *sides)
{
    function_times times = {0};
    const struct function_time *best = NULL;
    double slow = sum_of(&sides->slow.work), other = sum_of(&sides->other.work), most = 0;
    int best_rarity = 0;
    add_times(sides, &sides->slow.work, true, &times);
    add_times(sides, &sides->other.work, false, &times);
    vec_each (time, &times)
        most = rarity_of(sides, &times, time, slow, other) ? MAX(most, time->slow) : most;
    vec_each (time, &times) {
        int rarity = rarity_of(sides, &times, time, slow, other);
        if (!rarity || rarity < best_rarity ||
            time->slow < (rarity == 2 ? HELPERS_SHARE : NEARLY_AS_MUCH) * most)
            continue;
        bool is_better = rarity > best_rarity ||
                         (rarity == 2 ? time->depth < best->depth ||
                                            (time->depth == best->depth && time->slow > best->slow)
                                      : time->depth > best->depth);
        best = is_better ? time : best;
        best_rarity = rarity;
    }
    u32 found = best ? best->key : NO_FRAME;
    table_deinit(&times);
    return found;
}

/* Moves those that match to `taken`. */
static void take_charges(struct lineup *lineup, const struct suspect *suspect, charge_list *charges,
                         charge_list *taken)
{
    size_t kept = 0;
    vec_each (charge, charges) {
        if (lineup_matches(lineup, suspect, charge))
            vec_push(taken, *charge);
        else
            charges->items[kept++] = *charge;
    }
    charges->count = kept;
}

/* The innermost of the user's functions that does most of its work, plus one; or 0. */
static u32 find_helper(struct sides *sides, const charge_list *charges, u32 function)
{
    function_times times = {0};
    add_times(sides, charges, true, &times);
    struct function_time best = *table_get(&times, function);
    double all = best.slow;
    vec_each (time, &times)
        best =
            all > 0 && time->slow >= HELPERS_SHARE * all && time->depth > best.depth ? *time : best;
    table_deinit(&times);
    return best.key == function ? 0 : best.key + 1;
}

static void describe(struct lineup *lineup, const charge_list *charges,
                     const struct suspect *wanted, struct culprit *culprit)
{
    suspect_list all = {0};
    lineup_divide(lineup, charges, wanted, &all);
    culprit_init(culprit, lineup, all.items);
    vec_deinit(&all);
}

static struct deed *add_deed(struct sides *sides, enum deed_kind kind, double slow, double other)
{
    struct contrast *contrast = sides->contrast;
    vec_push(&contrast->deeds, (struct deed){.kind = kind,
                                             .slow = slow / (double)contrast->slow_count,
                                             .other = other / (double)MAX(contrast->other_count, 1),
                                             .culprit = {.frame = NO_FRAME, .leaf = NO_FRAME}});
    return vec_last(&contrast->deeds);
}

static void add_work(struct sides *sides, enum deed_kind kind, struct suspect suspect)
{
    charge_list slow = {0}, other = {0};
    take_charges(sides->lineup, &suspect, &sides->slow.work, &slow);
    take_charges(sides->lineup, &suspect, &sides->other.work, &other);
    if (kind == DEED_OWN_WORK)
        suspect.helper = find_helper(sides, &slow, suspect.key.id);
    if (slow.count >= (kind == DEED_OWN_WORK ? FEWEST_SAMPLES : FEWEST_COMMON_SAMPLES)) {
        struct deed *deed = add_deed(sides, kind, sum_of(&slow), sum_of(&other));
        deed->samples = slow.count;
        describe(sides->lineup, &slow, &suspect, &deed->culprit);
    } else {
        sides->slow.unsampled += sum_of(&slow);
        sides->other.unsampled += sum_of(&other);
    }
    vec_deinit(&slow);
    vec_deinit(&other);
}

/*
 * Other goroutines may have run the same code meanwhile. Where it was their samples that made them
 * slow, the others have none, and so anything would seem to be the slow ones' own.
 */
static void add_works(struct sides *sides)
{
    u32 function;
    if (sides->slow.is_oversampled) {
        sides->slow.unsampled += sum_of(&sides->slow.work);
        sides->slow.work.count = 0;
    }
    bool has_common = !sides->setup->rules.owns;
    for (size_t i = 0; i < MOST_OWN_WORKS && (function = find_own_work(sides)) != NO_FRAME; i++)
        add_work(sides, DEED_OWN_WORK, (struct suspect){.key = {NULL, SUSPECT_WORK, function}});
    for (size_t i = 0; i < MOST_DEEDS && has_common; i++) {
        struct suspect work = lineup_choose_work(sides->lineup, &sides->slow.work);
        if ((has_common = work.key.kind == SUSPECT_WORK))
            add_work(sides, DEED_COMMON_WORK, work);
    }
    *(sides->setup->rules.owns ? &sides->slow.unknown : &sides->slow.unsampled) +=
        sum_of(&sides->slow.work);
    *(sides->setup->rules.owns ? &sides->other.unknown : &sides->other.unsampled) +=
        sum_of(&sides->other.work);
}

static void find_cause(struct sides *sides, struct deed *deed, u32 place)
{
    struct inquiry *inquiry = sides->setup->inquiry;
    const struct history *history = inquiry->history;
    queued_waits waits = {0};
    charge_list charges = {0};
    struct walk walk;
    walk_init(&walk, &inquiry->wakers);
    vec_each (queued, &sides->slow.queue)
        if (inquiry->places.by_sample[wait_at(history, queued->wait)->sample] == place)
            vec_push(&waits, *queued);
    queues_walk(&walk, &waits);
    walk_take_charges(&walk, &charges);
    struct suspect chief = lineup_choose_chief(sides->lineup, &charges);
    size_t samples = 0;
    vec_each (charge, &charges)
        samples += lineup_matches(sides->lineup, &chief, charge);
    if (chief.time >= CAUSES_SHARE * sum_of(&charges) &&
        (chief.key.kind == SUSPECT_WAIT
             ? chief.key.id != place
             : chief.key.kind == SUSPECT_WORK && samples >= FEWEST_SAMPLES))
        culprit_init(&deed->cause, sides->lineup, &chief);
    walk_deinit(&walk);
    vec_deinit(&charges);
    vec_deinit(&waits);
}

static void add_waits(struct sides *sides)
{
    suspect_list all = {0};
    lineup_divide(sides->lineup, &sides->slow.waits, NULL, &all);
    for (size_t i = 0; i < MIN(all.count, MOST_DEEDS); i++) {
        const struct suspect *wait = &all.items[i];
        charge_list other = {0};
        take_charges(sides->lineup, wait, &sides->other.waits, &other);
        struct deed *deed = add_deed(sides, DEED_WAIT, wait->time, sum_of(&other));
        culprit_init(&deed->culprit, sides->lineup, wait);
        if (deed->culprit.place && deed->culprit.place->key.subject != ON_TIMER)
            find_cause(sides, deed, wait->key.id);
        if (deed->culprit.place && deed->culprit.place->key.subject == ON_LOCK &&
            deed->culprit.place->key.kind != WAIT_OWN_LOCK)
            deed->lock = inquiry_name_lock(sides->setup->inquiry, sides->setup->recording,
                                           deed->culprit.place, wait->sample);
        vec_deinit(&other);
    }
    vec_deinit(&all);
}

static int compare_deeds(const void *left, const void *right)
{
    const struct deed *a = left, *b = right;
    return COMPARE(b->slow - b->other, a->slow - a->other);
}

static void deed_deinit(struct deed *deed)
{
    culprit_deinit(&deed->culprit);
    culprit_deinit(&deed->cause);
    free(deed->lock);
}

static void keep_largest(struct contrast *contrast)
{
    size_t kept = 0;
    vec_sort(&contrast->deeds, compare_deeds);
    vec_each (deed, &contrast->deeds) {
        if (kept < MOST_DEEDS && deed->slow - deed->other >= SMALLEST_DEED * contrast->slow)
            contrast->deeds.items[kept++] = *deed;
        else
            deed_deinit(deed);
    }
    contrast->deeds.count = kept;
}

void contrast_init(struct contrast *contrast, const struct contrast_setup *setup)
{
    struct sides sides = {.setup = setup, .contrast = contrast, .lineup = &setup->inquiry->lineup};
    span_account_init(&sides.slow, setup->inquiry, setup->slow, &setup->rules);
    span_account_init(&sides.other, setup->inquiry, setup->others, &setup->rules);
    AUTO_FREE bool *is_shared = sides.is_shared = xzalloc(sample_count(setup), sizeof(bool));
    vec_each (charge, &sides.other.work)
        is_shared[charge->sample] = true;
    *contrast = (struct contrast){.slow_count = setup->slow->count,
                                  .other_count = setup->other_count,
                                  .slow = sides.slow.all / (double)setup->slow->count,
                                  .other = sides.other.all / (double)MAX(setup->other_count, 1)};
    add_works(&sides);
    add_waits(&sides);
    add_deed(&sides, DEED_RUNNABLE, sides.slow.runnable, sides.other.runnable);
    add_deed(&sides, DEED_UNSAMPLED, sides.slow.unsampled, sides.other.unsampled);
    add_deed(&sides, DEED_UNCAUGHT, sides.slow.uncaught, sides.other.uncaught);
    add_deed(&sides, DEED_ELSEWHERE, sides.slow.unknown, sides.other.unknown);
    keep_largest(contrast);
    span_account_deinit(&sides.slow);
    span_account_deinit(&sides.other);
    vec_deinit(&sides.functions);
}

void contrast_deinit(struct contrast *contrast)
{
    vec_each (deed, &contrast->deeds)
        deed_deinit(deed);
    vec_deinit(&contrast->deeds);
}

double contrast_percent(const struct contrast *contrast, const struct deed *deed)
{
    return MIN(100 * (deed->slow - deed->other) / MAX(contrast->slow - contrast->other, 1), 100);
}

#include "analysis/causes/suspects.h"

#include "base/file.h"
#include "base/text.h"

/* Shares of the running. A function with less than the first gives way to a caller with more. */
#define SMALL_SHARE 0.25
#define LARGE_SHARE 0.4
/* A function whose chief caller has this much of its samples is no helper. */
#define ONE_CALLER 0.85
#define ONE_COMMAND 0.8
#define MOST_HELPERS 4
#define LOCKS_OWN_WEIGHT 0.1

struct weighed {
    u64 key;
    double time;
    u32 last, depth; /* the charge that has counted it, plus one; its distance from a root */
};

typedef TABLE(struct weighed) weights;

void lineup_init(struct lineup *lineup, const struct history *history, const struct places *places,
                 const struct profile *profile, struct symbolizer *symbolizer)
{
    *lineup = (struct lineup){
        .history = history, .places = places, .profile = profile, .symbolizer = symbolizer};
}

void lineup_deinit(struct lineup *lineup)
{
    table_deinit(&lineup->stacks);
    vec_deinit(&lineup->frames);
    vec_deinit(&lineup->locations);
}

static u32 function_at(const struct lineup *lineup, u32 frame)
{
    return lineup->symbolizer->frames.items[frame].function;
}

static bool is_installed_library(const struct function *function)
{
    const char *path = function->module ? function->module->path : "";
    return (text_starts(path, "/usr/lib") || text_starts(path, "/lib")) &&
           text_starts(path_base(path), "lib");
}

/* The user's own code comes before an installed library's, unless that is only main(). */
static size_t first_own_frame(const struct lineup *lineup, const u32 *frames, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct function *function = symbolizer_function(lineup->symbolizer, frames[i]);
        if (function_is_script(function) || !is_installed_library(function))
            return text_equal(function->name, "main") ? 0 : i;
    }
    return 0;
}

static void read_stack(struct lineup *lineup, struct stack_facts *facts)
{
    u32 nameless = NO_FRAME;
    bool is_in_job = false;
    profile_list_locations(lineup->profile, facts->key.stack, &lineup->locations);
    if (!lineup->locations.count)
        vec_push(&lineup->locations, facts->key.location);
    enum script_rank rank = script_rank_among(lineup->symbolizer, &lineup->locations);
    facts->first = (u32)lineup->frames.count;
    facts->leaf = NO_FRAME;
    vec_each (location, &lineup->locations) {
        struct location_names names = symbolizer_name(lineup->symbolizer, *location);
        for (u32 frame = names.first; frame < names.first + names.count; frame++) {
            const struct function *function = symbolizer_function(lineup->symbolizer, frame);
            bool is_user = !function_is_kernel(function), has_name = function_has_name(function);
            facts->leaf = facts->leaf == NO_FRAME && is_user && has_name ? frame : facts->leaf;
            facts->is_unread |=
                function_mark(function) == MARK_MOVED_ON || function_mark(function) == MARK_DAMAGED;
            nameless = nameless == NO_FRAME && is_user ? frame : nameless;
            if (function_is_runtimes_job(
                    function)) { /* how it does that is not the user's to change */
                is_in_job = true;
                lineup->frames.count = facts->first;
                vec_push(&lineup->frames, facts->leaf = frame);
            } else if (has_name && !frame_is_library_in(lineup->symbolizer, frame, rank) &&
                       !function_is_start(function) &&
                       (!is_in_job || function_is_script(function))) {
                vec_push(&lineup->frames, frame);
            } else if (rank && lineup->frames.count == facts->first &&
                       function_is_interpreted(function) && !function_mark(function)) {
                facts->leaf = frame;
            }
        }
    }
    u32 last_resort = facts->leaf == NO_FRAME ? nameless : facts->leaf;
    if (lineup->frames.count == facts->first && last_resort != NO_FRAME)
        vec_push(&lineup->frames,
                 function_is_start(symbolizer_function(lineup->symbolizer, last_resort))
                     ? nameless
                     : last_resort);
    facts->count = (u32)lineup->frames.count - facts->first;
    u32 skipped = facts->count ? (u32)first_own_frame(lineup, lineup->frames.items + facts->first,
                                                      facts->count)
                               : 0;
    facts->first += skipped;
    facts->count -= skipped;
}

static struct stack_facts own_facts_of(struct lineup *lineup, u32 number)
{
    const struct history_sample *sample = &lineup->history->samples.items[number];
    struct stack_facts wanted = {.key = {sample->stack, sample->location}};
    bool is_new;
    struct stack_facts *facts = table_add(&lineup->stacks, wanted.key, &is_new);
    if (is_new)
        read_stack(lineup, facts);
    return *facts;
}

/* An ordinary user gets no stack of a thread that is preempted. It is where it last ran. */
static struct stack_facts facts_of(struct lineup *lineup, u32 number)
{
    if (number == NO_SAMPLE)
        return (struct stack_facts){.leaf = NO_FRAME};
    const struct history *history = lineup->history;
    const struct history_sample *sample = &history->samples.items[number];
    struct stack_facts facts = own_facts_of(lineup, number);
    if ((facts.count && !facts.is_unread) || !sample->code ||
        wait_label_of_code(sample->code).state != STATE_RUNNABLE)
        return facts;
    const struct life *life = &history->lives.items[sample->life];
    size_t count = history_count_samples(history, life, sample->time);
    return count ? own_facts_of(lineup, life->samples.items[count - 1]) : facts;
}

static u32 frame_of(const struct lineup *lineup, struct stack_facts facts, u32 index)
{
    return index < facts.count ? lineup->frames.items[facts.first + index] : NO_FRAME;
}

/* The count if it is not there. */
static u32 index_of(const struct lineup *lineup, struct stack_facts facts, u32 function)
{
    u32 index = 0;
    while (index < facts.count && function_at(lineup, frame_of(lineup, facts, index)) != function)
        index++;
    return index;
}

void lineup_list_functions(struct lineup *lineup, u32 sample, u32_vec *functions)
{
    struct stack_facts facts = facts_of(lineup, sample);
    functions->count = 0;
    for (u32 i = 0; i < facts.count; i++)
        vec_push(functions, function_at(lineup, frame_of(lineup, facts, i)));
}

const struct place *lineup_blocked_at(const struct lineup *lineup, const struct charge *charge)
{
    u32 id = charge->sample == NO_SAMPLE ? NO_PLACE : lineup->places->by_sample[charge->sample];
    const struct place *place = id == NO_PLACE ? NULL : &lineup->places->all.items[id];
    return place && place->key.kind != WAIT_RUNNABLE ? place : NULL;
}

const char *lineup_command_of(const struct lineup *lineup, const struct charge *charge)
{
    return charge->sample == NO_SAMPLE ? lineup->history->lives.items[charge->life].command
                                       : lineup->history->samples.items[charge->sample].command;
}

/* A call that waits for I/O also runs in the kernel. */
static bool is_in_call_of(struct lineup *lineup, const struct place *place,
                          const struct charge *charge)
{
    if (place->key.kind != WAIT_IO || place->site == NO_FRAME || charge->sample == NO_SAMPLE)
        return false;
    u32 location = lineup->history->samples.items[charge->sample].location;
    struct stack_facts facts = facts_of(lineup, charge->sample);
    return facts.count && function_at(lineup, frame_of(lineup, facts, 0)) == place->key.function &&
           lineup->profile->locations.all.items[location].key.cpu_mode == PERF_RECORD_MISC_KERNEL;
}

bool lineup_matches(struct lineup *lineup, const struct suspect *suspect,
                    const struct charge *charge)
{
    const struct place *place = lineup_blocked_at(lineup, charge);
    if (suspect->key.kind == SUSPECT_COMMAND)
        return lineup_command_of(lineup, charge) == suspect->key.command;
    if (place || (suspect->key.kind != SUSPECT_WORK && suspect->key.kind != SUSPECT_WAIT))
        return place && suspect->key.kind == SUSPECT_WAIT &&
               table_id(&lineup->places->all, place) == suspect->key.id;
    if (suspect->key.kind == SUSPECT_WAIT)
        return is_in_call_of(lineup, &lineup->places->all.items[suspect->key.id], charge);
    struct stack_facts facts = facts_of(lineup, charge->sample);
    u32 index = index_of(lineup, facts, suspect->key.id);
    /* A script's top level calls everything, and answers only for its own lines. */
    return index < facts.count &&
           (!index || !lineup->symbolizer->functions.items[suspect->key.id].is_top_level);
}

bool lineup_is_directly_in(struct lineup *lineup, const struct suspect *work,
                           const struct charge *charge)
{
    return lineup_matches(lineup, work, charge) &&
           !index_of(lineup, facts_of(lineup, charge->sample), work->key.id);
}

static struct weighed heaviest_of(const weights *all)
{
    struct weighed best = {.key = NO_FRAME};
    vec_each (each, all)
        best = each->time > best.time ? *each : best;
    return best;
}

/* Of a function that recurses, the caller of its outermost frame. */
static u32 caller_of(const struct lineup *lineup, struct stack_facts facts, u32 index)
{
    u32 own = function_at(lineup, frame_of(lineup, facts, index)), caller = NO_FRAME;
    for (u32 i = facts.count;
         i-- > index && function_at(lineup, frame_of(lineup, facts, i)) != own;)
        caller = function_at(lineup, frame_of(lineup, facts, i));
    return caller;
}

/*
 * A helper tells less than the caller that most of its charges come through, if it has others too.
 * Returns that caller, or else the function itself.
 */
static u32 employer_of(struct lineup *lineup, const charge_list *charges, u32 function)
{
    weights callers = {0};
    double charged = 0, sampled = 0, for_chief = 0;
    vec_each (charge, charges) {
        struct stack_facts facts = facts_of(lineup, charge->sample);
        u32 index = index_of(lineup, facts, function);
        if (index == facts.count || lineup_blocked_at(lineup, charge))
            continue;
        table_get(&callers, caller_of(lineup, facts, index))->time += charge->time;
        charged += charge->time;
    }
    struct weighed chief = heaviest_of(&callers);
    table_deinit(&callers);
    vec_each (life, &lineup->history->lives) {
        vec_each (number, &life->samples) {
            struct stack_facts facts = facts_of(lineup, *number);
            u32 index = index_of(lineup, facts, function);
            sampled += index < facts.count;
            for_chief += index < facts.count && caller_of(lineup, facts, index) == chief.key;
        }
    }
    return chief.key != NO_FRAME && chief.time >= LARGE_SHARE * charged &&
                   for_chief < ONE_CALLER * sampled &&
                   !function_is_main(&lineup->symbolizer->functions.items[chief.key])
               ? (u32)chief.key
               : function;
}

/* The innermost function that has a large share with all that it calls; or NO_FRAME. */
static u32 find_large_caller(const struct lineup *lineup, const weights *totals, double all)
{
    struct weighed best = {.key = NO_FRAME};
    vec_each (each, totals) {
        const struct function *function = &lineup->symbolizer->functions.items[each->key];
        if (each->time >= LARGE_SHARE * all && each->depth > best.depth &&
            !function_is_main(function))
            best = *each;
    }
    return (u32)best.key;
}

struct suspect lineup_choose_work(struct lineup *lineup, const charge_list *charges)
{
    weights selves = {0}, totals = {0};
    double all = 0, unsampled = 0;
    vec_each (charge, charges) {
        if (lineup_blocked_at(lineup, charge))
            continue;
        struct stack_facts facts = facts_of(lineup, charge->sample);
        u32 mark = (u32)(charge - charges->items) + 1;
        all += facts.count ? charge->time : 0;
        unsampled += charge->sample == NO_SAMPLE ? charge->time : 0;
        for (u32 i = 0; i < facts.count; i++) {
            u32 function = function_at(lineup, frame_of(lineup, facts, i));
            struct weighed *total = table_get(&totals, function);
            total->time += total->last == mark ? 0 : charge->time;
            total->last = mark;
            total->depth = total->depth ? MIN(total->depth, facts.count - i) : facts.count - i;
            if (!i)
                table_get(&selves, function)->time += charge->time;
        }
    }
    u32 chosen = (u32)heaviest_of(&selves).key, large = find_large_caller(lineup, &totals, all);
    double own = table_get(&totals, chosen)->time;
    if (chosen != NO_FRAME && large != NO_FRAME &&
        (own < SMALL_SHARE * all ||
         (lineup->symbolizer->functions.items[chosen].key.kind == FUNCTION_INLINED &&
          own < table_get(&totals, large)->time / 2)))
        chosen = large;
    struct suspect work = {.key = {NULL, chosen == NO_FRAME ? SUSPECT_NONE : SUSPECT_WORK, chosen}};
    for (u32 i = 0; i < MOST_HELPERS && chosen != NO_FRAME; i++) {
        u32 employer = employer_of(lineup, charges, work.key.id);
        if (employer == work.key.id ||
            table_get(&totals, employer)->time < LARGE_SHARE * table_get(&totals, chosen)->time)
            break;
        work.key.id = employer;
        work.helper = chosen + 1;
    }
    table_deinit(&selves);
    table_deinit(&totals);
    return unsampled > all ? (struct suspect){.key.kind = SUSPECT_UNSAMPLED} : work;
}

static struct suspect suspect_of(struct lineup *lineup, const struct charge *charge,
                                 const struct suspect *first)
{
    const struct place *place = lineup_blocked_at(lineup, charge);
    if (first && lineup_matches(lineup, first, charge))
        return *first;
    if (first && first->key.kind == SUSPECT_COMMAND)
        return (struct suspect){.key = {lineup_command_of(lineup, charge), SUSPECT_COMMAND, 0}};
    if (place)
        return (struct suspect){.key = {NULL, SUSPECT_WAIT, table_id(&lineup->places->all, place)}};
    struct stack_facts facts = facts_of(lineup, charge->sample);
    u32 helper = first && first->helper ? index_of(lineup, facts, first->helper - 1) : facts.count;
    u32 frame = frame_of(lineup, facts, helper + 1 < facts.count ? helper + 1 : 0);
    return frame == NO_FRAME
               ? (struct suspect){.key.kind = SUSPECT_UNSAMPLED}
               : (struct suspect){.key = {NULL, SUSPECT_WORK, function_at(lineup, frame)}};
}

static int compare_suspects(const void *left, const void *right)
{
    return COMPARE(((const struct suspect *)right)->time, ((const struct suspect *)left)->time);
}

struct tallies {
    TABLE(struct suspect) suspects;
    weights stacks, lines, commands; /* each of one suspect */
    VEC(double) heaviest;            /* three for each suspect */
};

static void add_charge(struct lineup *lineup, struct tallies *tallies, struct suspect wanted,
                       const struct charge *charge)
{
    struct suspect *suspect = table_get(&tallies->suspects, wanted.key);
    u64 id = table_id(&tallies->suspects, suspect);
    struct stack_facts facts = facts_of(lineup, charge->sample);
    u32 frame = suspect->key.kind == SUSPECT_WAIT ? lineup->places->all.items[suspect->key.id].site
                : suspect->key.kind == SUSPECT_WORK
                    ? frame_of(lineup, facts, index_of(lineup, facts, suspect->key.id))
                    : NO_FRAME;
    u32 line = frame == NO_FRAME ? 0 : lineup->symbolizer->frames.items[frame].line;
    u32 caller = frame_of(lineup, facts, 1);
    vec_extend_to(&tallies->heaviest, 3 * id + 3);
    double *heaviest = &tallies->heaviest.items[3 * id];
    /* Stacks that differ only in the leaf's instruction count as one. */
    u64 stack = hash_mix(hash_mix(id, caller),
                         facts.leaf == NO_FRAME ? NO_FRAME : function_at(lineup, facts.leaf));
    double in_stack = table_get(&tallies->stacks, stack)->time += charge->time;
    double in_line = table_get(&tallies->lines, id << 32 | line)->time += charge->time;
    suspect->time += charge->time;
    suspect->helper = wanted.helper;
    if (in_stack >= heaviest[0]) {
        heaviest[0] = in_stack;
        suspect->sample = charge->sample;
        suspect->life = charge->life;
    }
    if (in_line >= heaviest[1]) {
        heaviest[1] = in_line;
        suspect->frame = frame;
    }
    const char *command = lineup_command_of(lineup, charge);
    double in_command =
        table_get(&tallies->commands, hash_mix(hash_mix(1, id), (uintptr_t)command))->time +=
        charge->time;
    if (in_command >= heaviest[2]) {
        heaviest[2] = in_command;
        suspect->chief_command = command;
    }
}

void lineup_divide(struct lineup *lineup, const charge_list *charges, const struct suspect *first,
                   suspect_list *suspects)
{
    struct tallies tallies = {0};
    size_t sorted_from = suspects->count;
    vec_each (charge, charges)
        add_charge(lineup, &tallies, suspect_of(lineup, charge, first), charge);
    vec_each (suspect, &tallies.suspects)
        if (tallies.heaviest.items[3 * table_id(&tallies.suspects, suspect) + 2] <
            ONE_COMMAND * suspect->time)
            suspect->chief_command = NULL;
    const struct suspect *found = first ? table_find(&tallies.suspects, first->key) : NULL;
    if (found) {
        vec_push(suspects, *found);
        sorted_from++;
    }
    vec_each (suspect, &tallies.suspects)
        if (suspect != found)
            vec_push(suspects, *suspect);
    if (suspects->count > sorted_from)
        qsort(suspects->items + sorted_from, suspects->count - sorted_from,
              sizeof(*suspects->items), compare_suspects);
    table_deinit(&tallies.suspects);
    table_deinit(&tallies.stacks);
    table_deinit(&tallies.lines);
    table_deinit(&tallies.commands);
    vec_deinit(&tallies.heaviest);
}

struct suspect lineup_choose_chief(struct lineup *lineup, const charge_list *charges)
{
    struct suspect work = lineup_choose_work(lineup, charges), chief = {0};
    suspect_list all = {0};
    double most = 0;
    lineup_divide(lineup, charges, work.key.kind ? &work : NULL, &all);
    vec_each (suspect, &all) {
        bool is_wait = suspect->key.kind == SUSPECT_WAIT;
        bool is_lock = is_wait && lineup->places->all.items[suspect->key.id].key.subject == ON_LOCK;
        double weight = suspect->time * (is_lock ? LOCKS_OWN_WEIGHT : 1);
        if ((is_wait || (suspect == all.items && work.key.kind)) && weight > most) {
            chief = *suspect;
            most = weight;
        }
    }
    vec_deinit(&all);
    return chief;
}

double lineup_share_of_caller(struct lineup *lineup, const charge_list *charges,
                              const struct suspect *suspect, u32 caller)
{
    double all = 0, through = 0;
    vec_each (charge, charges) {
        struct stack_facts facts = facts_of(lineup, charge->sample);
        if (!lineup_matches(lineup, suspect, charge))
            continue;
        all += charge->time;
        through +=
            index_of(lineup, facts, function_at(lineup, caller)) < facts.count ? charge->time : 0;
    }
    return through / MAX(all, 1);
}

/* A function that is partly inlined has two frames of one name. */
void lineup_callers(struct lineup *lineup, const struct suspect *suspect, u32_vec *frames)
{
    struct stack_facts facts = facts_of(lineup, suspect->sample);
    u32 last = suspect->frame;
    for (u32 i = last == NO_FRAME ? facts.count
                                  : index_of(lineup, facts, function_at(lineup, last));
         i < facts.count; i++) {
        u32 frame = frame_of(lineup, facts, i);
        if (!text_equal(symbolizer_function(lineup->symbolizer, frame)->name,
                        symbolizer_function(lineup->symbolizer, last)->name))
            vec_push(frames, frame);
        last = frame;
    }
}

u32 lineup_leaf(struct lineup *lineup, const struct suspect *suspect)
{
    struct stack_facts facts = facts_of(lineup, suspect->sample);
    u32 helper = suspect->helper ? index_of(lineup, facts, suspect->helper - 1) : facts.count;
    return helper < facts.count ? frame_of(lineup, facts, helper) : facts.leaf;
}

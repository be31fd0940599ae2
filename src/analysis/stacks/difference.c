#include "analysis/stacks/difference.h"

#include <math.h>

#include "analysis/counts/spread.h"
#include "base/file.h"
#include "base/text.h"
#include "event/waiting.h"

/* That no function at all is marked by chance. */
#define CONFIDENCE 0.99
#define ENOUGH_TO_TEST 10
/* What a machine does by itself between two runs, as a part of a function's cost. */
#define DRIFT 0.08
#define SHARE_ERRORS 2.0
/* A function that is most of the profile cannot change its share by much. */
#define DOMINANT_SHARE 67.0
#define DOMINANT_DRIFT 0.12
/* Time that no sample saw is what is left of two clocks, and has the errors of both. */
#define GAP_DRIFT 0.25
#define LEAST_PART 0.1

static size_t length_without_marks(const char *name)
{
    static const char *const marks[] = {" [clone ", ".isra.",     ".constprop.", ".part.",
                                        ".cold",    ".lto_priv.", ".llvm."};
    size_t length = strlen(name);
    array_each (mark, marks) {
        const char *at = strstr(name, *mark);
        length = at ? MIN(length, (size_t)(at - name)) : length;
    }
    return length;
}

void difference_init(struct difference *difference, bool with_children)
{
    *difference = (struct difference){.with_children = with_children};
}

#define ANY_WAIT UINT32_MAX

struct waiter {
    struct {
        u32 wait; /* or ANY_WAIT */
        i32 tid;
    } key;
    u64 time;
};

struct adding {
    struct difference *difference;
    const struct selection *selection;
    int side;
    u32_vec locations; /* of the present entry, from the leaf up */
    u32_vec charged;   /* the functions that it is charged to */
    u32_vec rows;      /* by the symbolizer's function, plus one */
    TABLE(struct waiter) waiters;
};

static const char *plain_name(struct difference *difference, const struct function *function)
{
    return function_is_interpreted(function) ? strpool_add(&difference->strings, function->label)
                                             : strpool_add_n(&difference->strings, function->name,
                                                             length_without_marks(function->name));
}

static bool has_script(const struct profile *profile, const char *path)
{
    vec_each (entry, &profile->locations.machine->modules.entries)
        if (module_is_script(entry->module) && text_equal(entry->module->path, path))
            return true;
    return false;
}

static size_t common_end(const char *a, const char *b)
{
    size_t length = 0, left = strlen(a), right = strlen(b);
    while (length < MIN(left, right) && a[left - length - 1] == b[right - length - 1])
        length++;
    return length;
}

/*
 * A script may have been moved or renamed between the runs. Its function is then the one of that
 * name in a script that has gone: the only one, or the one whose path ends most like its own.
 */
static const char *old_path(const struct adding *adding, const char *name, const char *path)
{
    const struct difference *difference = adding->difference;
    const char *best = path;
    size_t candidates = 0, longest = 0;
    struct function_change same = {.key = {name, path, false}};
    if (adding->side == BEFORE || table_find(&difference->functions, same.key))
        return path;
    vec_each (old, &difference->functions) {
        if (old->key.name != name || !old->key.script ||
            has_script(adding->selection->profile, old->key.script))
            continue;
        size_t length = common_end(path, old->key.script);
        best = !candidates++ || length > longest ? old->key.script : best;
        longest = MAX(longest, length);
    }
    return candidates == 1 || text_equal(path_base(best), path_base(path)) ? best : path;
}

static void charge_frame(struct adding *adding, u32 frame)
{
    struct difference *difference = adding->difference;
    const struct symbolizer *symbolizer = adding->selection->symbolizer;
    const struct function *function = symbolizer_function(symbolizer, frame);
    u32 number = symbolizer->frames.items[frame].function;
    if (!filter_accepts_function(adding->selection->filter, function))
        return;
    vec_extend_to(&adding->rows, (size_t)number + 1);
    u32 *row = &adding->rows.items[number];
    if (!*row) {
        struct function_change wanted = {
            .key = {plain_name(difference, function), NULL, function_is_kernel(function)}};
        if (function_is_script(function))
            wanted.key.script = old_path(adding, wanted.key.name,
                                         strpool_add(&difference->strings, function->module->path));
        struct function_change *change = table_get(&difference->functions, wanted.key);
        change->dso = strpool_add(&difference->strings, function->key.dso);
        *row = table_id(&difference->functions, change) + 1;
    }
    struct function_change *change = &difference->functions.items[*row - 1];
    if (change->last_entry != difference->entries)
        vec_push(&adding->charged, *row - 1);
    change->last_entry = difference->entries;
}

/* From the frame `first` up, or with NO_FRAME all. */
static void charge_callers(struct adding *adding, u32 first)
{
    bool is_reached = first == NO_FRAME;
    vec_each (location, &adding->locations) {
        struct location_names names = symbolizer_name(adding->selection->symbolizer, *location);
        for (u32 frame = names.first; frame < names.first + names.count; frame++)
            if ((is_reached |= frame == first))
                charge_frame(adding, frame);
    }
}

static bool is_wait(const struct selection *selection, u32 frame)
{
    const struct module *module = symbolizer_function(selection->symbolizer, frame)->module;
    if (module && module->wait_code)
        return wait_label_of_code(module->wait_code).state != STATE_RUNNING;
    return event_is_waiting(&selection->events->events.items[selection->event]);
}

static void add_to_totals(struct adding *adding, struct weight weight)
{
    weight_add(&adding->difference->totals[adding->side], weight);
    vec_each (row, &adding->charged)
        weight_add(&adding->difference->functions.items[*row].costs[adding->side], weight);
}

static void add_samples(struct adding *adding, const struct profile_entry *entry, u32 frame)
{
    struct difference *difference = adding->difference;
    charge_frame(adding, frame);
    if (difference->with_children) {
        profile_list_locations(adding->selection->profile, entry->key.stack, &adding->locations);
        charge_callers(adding, NO_FRAME);
    }
    if (!adding->charged.count)
        return;
    add_to_totals(adding, entry->weight);
    weight_add(&difference->sampled[adding->side], entry->weight);
    vec_each (row, &adding->charged)
        weight_add(&difference->functions.items[*row].sampled[adding->side], entry->weight);
}

/* Returns whether the thread is new to it. */
static bool add_waiter(struct adding *adding, u32 wait, i32 tid, u64 time)
{
    bool is_new;
    table_add(&adding->waiters, ((struct waiter){.key = {wait, tid}}).key, &is_new)->time += time;
    return is_new;
}

/* One that the filter leaves out is still judged, or another would get its blame. */
static void add_wait(struct adding *adding, const struct profile_entry *entry, u32 label)
{
    struct difference *difference = adding->difference;
    const struct selection *selection = adding->selection;
    const struct context *who = &selection->profile->contexts.items[entry->key.context];
    profile_list_locations(adding->selection->profile, entry->key.stack, &adding->locations);
    struct wait_story story = wait_story_of(selection->symbolizer, &adding->locations);
    bool has_site = story.site != NO_FRAME && story.kind != WAIT_RUNNABLE;
    u32 site = has_site ? story.site : label;
    struct wait_change wanted = {
        .key = {plain_name(difference, symbolizer_function(selection->symbolizer, site)),
                story.kind}};
    struct wait_change *wait = table_get(&difference->waits, wanted.key);
    u32 number = table_id(&difference->waits, wait);
    wait->is_unexplained = story.is_unexplained && !has_site;
    weight_add(&wait->costs[adding->side], entry->weight);
    wait->threads[adding->side] += add_waiter(adding, number, who->key.tid, 0);
    add_waiter(adding, ANY_WAIT, who->key.tid, entry->weight.period);
    if (!filter_accepts_context(selection->filter, who))
        return;
    charge_frame(adding, site);
    if (difference->with_children && has_site)
        charge_callers(adding, site);
    if (adding->charged.count)
        add_to_totals(adding, entry->weight);
    vec_each (row, &adding->charged) {
        struct wait_part *part =
            table_get(&difference->parts, ((struct wait_part){.key = {*row, number}}).key);
        weight_add(&part->costs[adding->side], entry->weight);
    }
}

/* The run lasted at least as long as any thread waited, and at worst no work overlapped. */
static struct run_times guess_times(const struct adding *adding)
{
    const struct selection *selection = adding->selection;
    struct run_times times = {0};
    vec_each (waiter, &adding->waiters)
        times.wall = MAX(times.wall, waiter->time);
    vec_each (wait, &adding->difference->waits)
        times.runnable += wait->key.kind == WAIT_RUNNABLE ? wait->costs[adding->side].period : 0;
    for (u32 i = 0; i < selection->profile->entries.count; i++) {
        const struct profile_entry *entry = &selection->profile->entries.items[i];
        u32 event = selection_context(selection, i)->key.event;
        if (event != selection->event && selection_unit(selection, event) == UNIT_TIME)
            times.running += entry->weight.period;
    }
    times.running += adding->difference->sampled[adding->side].period;
    times.all_blocked = times.wall - MIN(times.wall, times.running + times.runnable);
    times.wall = MAX(times.wall, times.running);
    return times;
}

static struct run_times times_of_path(const struct adding *adding)
{
    struct run_times times = {.is_path = true};
    vec_each (wait, &adding->difference->waits)
        *(wait->key.kind == WAIT_RUNNABLE ? &times.runnable : &times.all_blocked) +=
            wait->costs[adding->side].period;
    for (u32 i = 0; i < adding->selection->profile->entries.count; i++)
        times.wall += adding->selection->profile->entries.items[i].weight.period;
    times.running = times.wall - times.runnable - times.all_blocked;
    return times;
}

void difference_add(struct difference *difference, const struct selection *selection, int side,
                    const struct run_times *times)
{
    struct adding adding = {.difference = difference, .selection = selection, .side = side};
    vec_each (entry, &selection->profile->entries) {
        const struct context *who = &selection->profile->contexts.items[entry->key.context];
        if (who->key.event != selection->event)
            continue;
        u32 frame = names_own_frame(symbolizer_name(selection->symbolizer, entry->key.location));
        difference->entries++;
        adding.charged.count = 0;
        if (is_wait(selection, frame))
            add_wait(&adding, entry, frame);
        else if (filter_accepts_context(selection->filter, who))
            add_samples(&adding, entry, frame);
    }
    bool is_path = text_equal(selection->events->events.items[selection->event].name, PATH_EVENT);
    difference->times[side] = is_path ? times_of_path(&adding)
                              : times ? *times
                                      : guess_times(&adding);
    difference->times[side].threads = 0;
    vec_each (waiter, &adding.waiters)
        difference->times[side].threads += waiter->key.wait == ANY_WAIT;
    vec_deinit(&adding.locations);
    vec_deinit(&adding.charged);
    vec_deinit(&adding.rows);
    table_deinit(&adding.waiters);
}

/* Of a sum of samples that arrive by chance. */
static double variance_of(struct weight cost)
{
    return cost.samples ? (double)cost.period * (double)cost.period / (double)cost.samples : 0;
}

static double sampled_share(const struct difference *difference,
                            const struct function_change *function, int side)
{
    return percent_of(function->sampled[side].period, difference->sampled[side].period);
}

static double share_variance(const struct difference *difference,
                             const struct function_change *function, int side)
{
    double share = sampled_share(difference, function, side);
    return share * (100 - share) / (double)MAX(difference->sampled[side].samples, 1);
}

static bool ran_differently(const struct difference *difference,
                            const struct function_change *function, double errors)
{
    const struct weight *costs = function->sampled;
    double change = change_of(costs), before = (double)costs[BEFORE].period;
    double share_change =
        sampled_share(difference, function, AFTER) - sampled_share(difference, function, BEFORE);
    double share_error = sqrt(share_variance(difference, function, BEFORE) +
                              share_variance(difference, function, AFTER));
    if (!costs[BEFORE].samples && !costs[AFTER].samples &&
        fabs(change) <= MAX(before, GAP_DRIFT * (double)difference->sampled[BEFORE].period))
        return false;
    if (fabs(change) <=
        MAX(errors * sqrt(variance_of(costs[BEFORE]) + variance_of(costs[AFTER])), DRIFT * before))
        return false;
    return (change > 0 ? share_change : -share_change) > SHARE_ERRORS * share_error ||
           (sampled_share(difference, function, BEFORE) > DOMINANT_SHARE &&
            fabs(change) > DOMINANT_DRIFT * before);
}

static void judge_samples(struct difference *difference)
{
    size_t tests = 0;
    vec_each (function, &difference->functions)
        tests +=
            function->sampled[BEFORE].samples + function->sampled[AFTER].samples >= ENOUGH_TO_TEST;
    double errors = student_quantile(1 - (1 - CONFIDENCE) / (double)MAX(tests, 1), 1000);
    vec_each (function, &difference->functions)
        function->ran_differently = ran_differently(difference, function, errors);
}

static bool says_more(const struct wait_change *wait, const struct wait_change *other)
{
    return !other || (wait->verdict != other->verdict
                          ? wait->verdict > other->verdict
                          : fabs(change_of(wait->costs)) > fabs(change_of(other->costs)));
}

/* A caller shares a wait's verdict if much of the change came through it. */
static void judge_waits(struct difference *difference)
{
    wait_changes_judge(&difference->waits, difference->times);
    vec_each (part, &difference->parts) {
        struct function_change *function = &difference->functions.items[part->key.function];
        const struct wait_change *wait = &difference->waits.items[part->key.wait];
        double share = wait->verdict ? change_of(part->costs) / change_of(wait->costs) : 1;
        if (share < LEAST_PART)
            continue;
        function->delay += MIN(share, 1) * wait->delay;
        if (says_more(wait, function->wait))
            function->wait = wait;
    }
}

static int compare_changes(const void *left, const void *right)
{
    const struct function_change *a = left, *b = right;
    bool is_real = a->verdict == CHANGE_REAL;
    int order = is_real != (b->verdict == CHANGE_REAL)
                    ? (is_real ? -1 : 1)
                    : COMPARE(fabs(change_of(b->costs)), fabs(change_of(a->costs)));
    return order ? order : strcmp(a->key.name, b->key.name);
}

void difference_judge(struct difference *difference)
{
    judge_samples(difference);
    judge_waits(difference);
    vec_each (function, &difference->functions)
        function->verdict = function->ran_differently ? CHANGE_REAL
                            : function->wait          ? function->wait->verdict
                                                      : CHANGE_NOISE;
    vec_sort(&difference->functions, compare_changes);
}

size_t difference_count_real(const struct difference *difference)
{
    size_t count = 0;
    vec_each (function, &difference->functions)
        count += function->verdict == CHANGE_REAL;
    return count;
}

const struct wait_change *difference_main_wait(const struct difference *difference)
{
    const struct wait_change *most = NULL, *least = NULL;
    vec_each (function, &difference->functions) {
        const struct wait_change *wait = function->wait;
        if (wait && wait->delay > (most ? most->delay : 0))
            most = wait;
        if (wait && wait->delay < (least ? least->delay : 0))
            least = wait;
    }
    return most ? most : least;
}

/* Beside waits, the total would grow with each idle thread. */
double difference_running_growth(const struct difference *difference,
                                 const struct function_change *function)
{
    const struct run_times *times = difference->times;
    u64 whole =
        MAX(difference->sampled[BEFORE].period, difference->waits.count ? times[BEFORE].wall : 0);
    double change = function->ran_differently ? change_of(function->sampled) : 0;
    if (times->is_path) /* it may only have taken the place of another thread's function */
        change = MIN(change, (double)times[AFTER].running + (double)times[AFTER].all_blocked -
                                 (double)times[BEFORE].running - (double)times[BEFORE].all_blocked);
    return 100 * change / (double)MAX(whole, 1);
}

double difference_delay_growth(const struct difference *difference, double delay)
{
    return 100 * delay / (double)MAX(difference->times[BEFORE].wall, 1);
}

void difference_deinit(struct difference *difference)
{
    table_deinit(&difference->functions);
    table_deinit(&difference->waits);
    table_deinit(&difference->parts);
    strpool_deinit(&difference->strings);
}

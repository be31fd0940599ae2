#include "analysis/verdict/cause.h"

#include "analysis/causes/saving.h"
#include "base/clock.h"
#include "base/text.h"

#define FEWEST_SAMPLES 10   /* of a function that is blamed */
#define SMALLEST_ROW 0.02   /* of the whole */
#define SMALLEST_VICTIM 0.1 /* of the wall time */
#define STANDS_OUT 0.3      /* of its program's time */
#define MANY_RUNS 3         /* of one program: then its command line says more than its code */
#define MOST_PROGRAMS 64
#define MOSTLY_OWN 0.8

struct search {
    struct cause *cause;
    struct inquiry *inquiry;
    struct lineup *lineup;
    const struct evidence *evidence;
    enum bound bound;
    charge_list charges; /* those that the verdict is about */
};

static bool is_about(const struct search *search, const struct charge *charge)
{
    const struct place *place = lineup_blocked_at(search->lineup, charge);
    if (search->bound == BOUND_LOCK)
        return true;
    if (search->bound == BOUND_PAGE_FAULTS)
        return !place || place->key.kind == WAIT_PAGE_FAULT;
    return bound_is_waiting(search->bound) ? place && bound_is_about(search->bound, place->key.kind)
                                           : !place;
}

/* A target that does next to nothing has only its waits to be judged by. */
static void gather_all_waits(struct search *search)
{
    const struct history *history = search->inquiry->history;
    search->cause->whole = 0;
    for (u32 i = 0; i < history->samples.count; i++) {
        const struct history_sample *sample = &history->samples.items[i];
        struct charge charge = {i, sample->life, (double)sample->worth};
        search->cause->whole += charge.time;
        if (sample->code && is_about(search, &charge))
            vec_push(&search->charges, charge);
    }
}

static void gather_charges(struct search *search)
{
    const struct inquiry *inquiry = search->inquiry;
    if (search->bound == BOUND_LOCK)
        vec_each (blame, &inquiry->blames)
            if (inquiry_place(inquiry, blame->place)->key.subject == ON_LOCK &&
                inquiry->kind == INQUIRY_OF_SERVER)
                vec_each (charge, &blame->charges)
                    vec_push(&search->charges, *charge);
    if (!search->charges.count)
        vec_each (charge, &inquiry->charges)
            if (is_about(search, charge))
                vec_push(&search->charges, *charge);
}

static double time_of(const struct search *search, const charge_list *charges,
                      const struct suspect *suspect)
{
    double time = 0;
    vec_each (charge, charges)
        time += lineup_matches(search->lineup, suspect, charge) ? charge->time : 0;
    return time;
}

static size_t count_runs(const struct history *history, const char *command)
{
    size_t runs = 0;
    vec_each (life, &history->lives)
        runs += life->key == life->pid && life->command && life->command != command &&
                commands_share_program(life->command, command);
    return runs + 1;
}

/* The heaviest command of the program that has most of the time. `all` are sorted. */
static struct suspect heaviest_program(const suspect_list *all)
{
    struct suspect best = {0};
    double most = 0;
    for (size_t i = 0; i < MIN(all->count, MOST_PROGRAMS); i++) {
        const char *command = all->items[i].key.command;
        double time = 0;
        vec_each (other, all)
            time +=
                command && other->key.command && commands_share_program(command, other->key.command)
                    ? other->time
                    : 0;
        best = time > most ? all->items[i] : best;
        most = MAX(most, time);
    }
    return best;
}

/* It has source lines, or at least a name in a program that was not installed. */
static bool is_users_own(const struct symbolizer *symbolizer, u32 frame)
{
    static const char *const installed[] = {"/usr/", "/bin/", "/sbin/", "/lib", "/opt/", "/nix/"};
    const struct function *function = symbolizer_function(symbolizer, frame);
    bool is_installed = !function->module;
    if (function_is_script(function))
        return script_rank_of(function) == RANK_OWN;
    array_each (folder, installed)
        is_installed = is_installed || text_starts(function->module->path, *folder);
    return !frame_is_library(symbolizer, frame) &&
           (symbolizer->frames.items[frame].file || (function_has_name(function) && !is_installed));
}

/* Another's program is changed by its arguments. The target's own command tells the user nothing.
 */
static struct suspect prefer_command(const struct search *search, struct suspect code)
{
    const struct inquiry *inquiry = search->inquiry;
    const struct history *history = inquiry->history;
    const struct symbolizer *symbolizer = search->lineup->symbolizer;
    suspect_list all = {0};
    lineup_divide(search->lineup, &search->charges, &(struct suspect){.key.kind = SUSPECT_COMMAND},
                  &all);
    struct suspect chief = heaviest_program(&all);
    vec_deinit(&all);
    if (!chief.key.command || inquiry->kind != INQUIRY_OF_PATH)
        return code;
    const struct life *last = &history->lives.items[inquiry->path.last_life];
    const struct function *function = code.key.kind && code.frame != NO_FRAME
                                          ? symbolizer_function(symbolizer, code.frame)
                                          : NULL;
    if (chief.key.command == last->command || history->lives.items[chief.life].pid == last->pid)
        return function && !function_has_name(function) ? chief : code;
    return function && is_users_own(symbolizer, code.frame) &&
                   (function_is_script(function) ||
                    count_runs(history, chief.key.command) < MANY_RUNS)
               ? code
               : chief;
}

static bool rests_on_enough(const struct search *search, const struct suspect *suspect)
{
    size_t samples = 0;
    if (suspect->key.kind != SUSPECT_WORK)
        return suspect->key.kind == SUSPECT_WAIT || suspect->key.kind == SUSPECT_COMMAND;
    vec_each (charge, &search->charges)
        samples += lineup_matches(search->lineup, suspect, charge);
    return samples >= FEWEST_SAMPLES;
}

static void list_rows(struct search *search, const charge_list *charges,
                      const struct suspect *chief)
{
    struct cause *cause = search->cause;
    suspect_list all = {0};
    lineup_divide(search->lineup, charges, cause->is_found ? chief : NULL, &all);
    vec_each (suspect, &all) {
        if (cause->is_found && chief->key.kind == SUSPECT_COMMAND && suspect->key.command &&
            commands_share_program(suspect->key.command, chief->key.command)) {
            cause->runs++;
            cause->runs_time += suspect->time;
        }
        if (cause->rows.count == CAUSE_ROWS ||
            (cause->rows.count && suspect->time < SMALLEST_ROW * cause->whole))
            continue;
        vec_push(&cause->rows, (struct culprit){0});
        culprit_init(vec_last(&cause->rows), search->lineup, suspect);
    }
    if (cause->runs && cause->rows.items[0].time > STANDS_OUT * cause->runs_time)
        cause->runs = 0;
    vec_deinit(&all);
}

static int compare_victims(const void *left, const void *right)
{
    const struct victim *a = left, *b = right;
    bool a_locks = a->place->key.subject == ON_LOCK, b_locks = b->place->key.subject == ON_LOCK;
    return a_locks != b_locks ? COMPARE(b_locks, a_locks) : COMPARE(b->time, a->time);
}

/* It is of a thread of node's that runs no script, wherever libuv was loaded from. */
static bool is_beside_scripts(const struct history *history, const struct place *place)
{
    const struct life *life = &history->lives.items[history->samples.items[place->sample].life];
    const struct life *first = table_find(&history->lives, life->pid);
    return !life->runs_scripts && first && language_facts(first->language)->is_vm;
}

/* An interpreter and its library have threads of their own, which wait whenever a script works. */
static bool is_interpreters_own(const struct search *search, const struct place *place)
{
    if (place->is_of_runtime || place->site == NO_FRAME || place->key.subject == ON_LOCK)
        return place->is_of_runtime;
    const struct function *site = symbolizer_function(search->lineup->symbolizer, place->site);
    return function_is_of_interpreter(site) || script_rank_of(site) == RANK_STANDARD ||
           is_beside_scripts(search->inquiry->history, place);
}

static void list_victims(const struct search *search, const struct suspect *chief)
{
    struct cause *cause = search->cause;
    vec_each (blame, &search->inquiry->blames) {
        struct victim victim = {inquiry_place(search->inquiry, blame->place),
                                time_of(search, &blame->charges, chief)};
        bool is_cause = chief->key.kind == SUSPECT_WAIT && chief->key.id == blame->place;
        if (!is_cause && victim.place->key.subject != ON_CHILD &&
            victim.place->key.kind != WAIT_JOIN && !is_interpreters_own(search, victim.place) &&
            victim.time > SMALLEST_VICTIM * search->evidence->wall * SECOND)
            vec_push(&cause->victims, victim);
    }
    vec_sort(&cause->victims, compare_victims);
    cause->victims.count = MIN(cause->victims.count, CAUSE_VICTIMS);
}

/* An interpreter's lock is waited for in every function, and is one all the same. */
static const struct place *longest_lock(const struct inquiry *inquiry)
{
    const struct place *longest = NULL, *interpreter = NULL;
    u64 interpreter_time = 0;
    vec_each (place, &inquiry->places.all) {
        bool is_interpreters = place->key.kind == WAIT_INTERPRETER_LOCK;
        const struct place **best = is_interpreters ? &interpreter : &longest;
        interpreter_time += is_interpreters ? place->time : 0;
        if (place->key.subject == ON_LOCK && (!*best || place->time > (*best)->time))
            *best = place;
    }
    return longest && longest->time >= interpreter_time ? longest : interpreter;
}

static double simulate_removal(const struct search *search, const struct suspect *chief)
{
    const struct inquiry *inquiry = search->inquiry;
    const struct history *history = inquiry->history;
    AUTO_FREE double *by_sample = xzalloc(history->samples.count + 1, sizeof(double));
    AUTO_FREE bool *is_lock = xzalloc(history->samples.count + 1, sizeof(bool));
    AUTO_FREE bool *by_life = xzalloc(history->lives.count + 1, sizeof(bool));
    for (u32 i = 0; i < history->samples.count; i++) {
        struct charge charge = {i, history->samples.items[i].life, 0};
        if (charge.life == NO_LIFE)
            continue;
        const struct place *place = lineup_blocked_at(search->lineup, &charge);
        by_sample[i] = lineup_matches(search->lineup, chief, &charge);
        is_lock[i] = place && place->key.subject == ON_LOCK;
    }
    for (u32 i = 0; i < history->lives.count; i++)
        by_life[i] = lineup_matches(search->lineup, chief, &(struct charge){NO_SAMPLE, i, 0});
    return saving_estimate(&inquiry->wakers, &inquiry->path,
                           &(struct removal){by_sample, by_life, is_lock});
}

/* What is left of the running still needs its CPUs. */
static double most_with_these_cpus(const struct search *search, const struct suspect *chief)
{
    const struct history *history = search->inquiry->history;
    double left = 0;
    vec_each (life, &history->lives) {
        double all = 0, kept = 0;
        vec_each (number, &life->samples) {
            all++;
            kept += !lineup_matches(search->lineup, chief,
                                    &(struct charge){*number, table_id(&history->lives, life), 0});
        }
        left += (double)life->ran * (all > 0 ? kept / all : 1);
    }
    return search->evidence->wall * SECOND - left / MAX(search->evidence->cpus, 1);
}

static double estimate_saving(const struct search *search, const struct suspect *chief)
{
    const struct cause *cause = search->cause;
    double time = cause->rows.items[0].time, wall = search->evidence->wall * SECOND;
    if (search->inquiry->kind == INQUIRY_OF_PATH)
        return search->inquiry->history->blur ? time
                                              : MAX(MIN(simulate_removal(search, chief), time), 0);
    return MAX(MIN(wall * time / cause->whole, most_with_these_cpus(search, chief)), 0);
}

static void describe_chief(const struct search *search, const struct suspect *chief)
{
    struct cause *cause = search->cause;
    const struct inquiry *inquiry = search->inquiry;
    const struct history *history = inquiry->history;
    const struct culprit *chief_row = cause->rows.items;
    double own = 0;
    vec_each (charge, &inquiry->charges)
        own += lineup_is_directly_in(search->lineup, chief, charge) ? charge->time : 0;
    cause->is_in_callees = chief->key.kind == SUSPECT_WORK && own < MOSTLY_OWN * chief_row->time;
    const u32_vec *callers = &chief_row->callers;
    cause->has_other_callers =
        callers->count && lineup_share_of_caller(search->lineup, &search->charges, chief,
                                                 callers->items[0]) < MOSTLY_OWN;
    vec_each (life, &history->lives)
        cause->is_in_child |= chief_row->command && life->command &&
                              life->command != chief_row->command && life->pid != chief_row->pid &&
                              (inquiry->kind != INQUIRY_OF_PATH ||
                               table_id(&history->lives, life) == inquiry->path.last_life);
}

void cause_find(struct cause *cause, struct inquiry *inquiry, const struct recording *recording,
                const struct evidence *evidence, enum bound bound)
{
    struct search search = {cause, inquiry, &inquiry->lineup, evidence, bound, {0}};
    bool is_idle = evidence_is_idle(evidence);
    *cause = (struct cause){.whole = inquiry->whole, .saving = -1};
    if (!inquiry->kind || !bound || bound == BOUND_UNCLEAR || (is_idle && !bound_is_waiting(bound)))
        return;
    (is_idle ? gather_all_waits : gather_charges)(&search);
    struct suspect chief =
        prefer_command(&search, lineup_choose_chief(search.lineup, &search.charges));
    cause->is_found = rests_on_enough(&search, &chief);
    cause->is_inferred =
        !is_idle && !inquiry->history->heard_wakes && inquiry->history->lives.count > 1;
    list_rows(&search, is_idle ? &search.charges : &inquiry->charges, &chief);
    if (bound == BOUND_LOCK && (cause->lock = longest_lock(inquiry)))
        cause->lock_name = inquiry_name_lock(inquiry, recording, cause->lock, cause->lock->sample);
    if (cause->is_found)
        describe_chief(&search, &chief);
    if (cause->is_found && !is_idle) {
        list_victims(&search, &chief);
        cause->saving = estimate_saving(&search, &chief);
    }
    vec_deinit(&search.charges);
}

void cause_deinit(struct cause *cause)
{
    culprit_list_deinit(&cause->rows);
    vec_deinit(&cause->victims);
    free(cause->lock_name);
}

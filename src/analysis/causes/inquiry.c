#include "analysis/causes/inquiry.h"

#include <sys/wait.h>

#include "analysis/causes/queues.h"
#include "base/clock.h"
#include "base/text.h"
#include "binary/demangle.h"

#define MOST_BLAMES 8
#define SMALLEST_BLAME 0.02 /* of the wall time, as are the next three */
#define TIMER_ABOVE 0.5
#define WHOLE_RUN_ABOVE 0.8
#define BUSY_BESIDE_TIMER 0.25
#define LONG_SLEEP (900 * MILLISECOND)
#define ON_PATH_ABOVE 0.05
#define WORKING_PART 20 /* of the wall time */

static const struct life *life_at(const struct inquiry *inquiry, u32 life)
{
    return &inquiry->history->lives.items[life];
}

static bool is_lock_wait(const struct inquiry *inquiry, const struct life_segment *segment)
{
    return segment->state == STATE_BLOCKED &&
           inquiry_place(inquiry, inquiry->places.by_sample[segment->sample])->key.subject ==
               ON_LOCK;
}

/* Running, and waits for locks. With `pid` 0, of every process. */
static u64 busy_time_beside(const struct inquiry *inquiry, const struct life *sleeper, i32 pid)
{
    u64 time = 0;
    vec_each (life, &inquiry->history->lives)
        if (life != sleeper && (!pid || life->pid == pid))
            vec_each (segment, &life->segments)
                time += segment->state == STATE_RUNNING || is_lock_wait(inquiry, segment)
                            ? segment->time
                            : 0;
    return time;
}

/* A benchmark starts its workers, sleeps, and stops them. Its sleep is then no cause. */
static bool sets_length(const struct inquiry *inquiry, const struct suspect *chief)
{
    const struct place *place = inquiry_place(inquiry, chief->key.id);
    const struct life *life = life_at(inquiry, chief->life);
    const struct symbolizer *symbolizer = inquiry->lineup.symbolizer;
    bool is_command =
        life->comm && (text_equal(life->comm, "sleep") || text_equal(life->comm, "timeout"));
    bool is_plain =
        place->count <= 1 || place->time / place->count >= LONG_SLEEP ||
        (place->site != NO_FRAME && function_is_main(symbolizer_function(symbolizer, place->site)));
    i32 pid = is_command || chief->life == inquiry->path.last_life ? 0 : life->pid;
    return (place->key.subject == ON_TIMER || is_command) && life->key == life->pid && is_plain &&
           (double)busy_time_beside(inquiry, life, pid) > BUSY_BESIDE_TIMER * inquiry->whole;
}

/* The path may miss such a sleep, if a worker is slow to stop. */
static struct suspect find_long_sleep(const struct inquiry *inquiry)
{
    struct suspect found = {.life = inquiry->path.last_life};
    vec_each (segment, &life_at(inquiry, found.life)->segments)
        if (segment->state == STATE_BLOCKED && !segment->waker_count &&
            (double)segment->time > WHOLE_RUN_ABOVE * inquiry->whole) {
            found.key.kind = SUSPECT_WAIT;
            found.key.id = inquiry->places.by_sample[segment->sample];
        }
    return found;
}

static u32 find_timer(struct inquiry *inquiry)
{
    struct suspect longest = find_long_sleep(inquiry);
    suspect_list suspects = {0};
    if (longest.key.kind && sets_length(inquiry, &longest))
        return longest.key.id;
    lineup_divide(&inquiry->lineup, &inquiry->path.charges, NULL, &suspects);
    const struct suspect *chief = suspects.items;
    u32 timer = suspects.count && chief->key.kind == SUSPECT_WAIT &&
                        chief->time > TIMER_ABOVE * inquiry->whole && sets_length(inquiry, chief)
                    ? chief->key.id
                    : NO_PLACE;
    vec_deinit(&suspects);
    return timer;
}

/*
 * A target that works a little, and in between sleeps or reads a pipe, is no server with few
 * clients. The wait that it makes most often sets its pace.
 */
static void find_pace_setter(struct inquiry *inquiry, const struct recording *recording)
{
    const u64 *facts = recording->facts;
    struct place *most = NULL;
    vec_each (place, &inquiry->places.all)
        most = place->is_idle && (!most || place->count > most->count) ? place : most;
    if (most && most->count > 1 && facts[FACT_ALL_BLOCKED_TIME] > facts[FACT_WALL_TIME] / 2 &&
        facts[FACT_RUNNING_TIME] > facts[FACT_WALL_TIME] / WORKING_PART &&
        (most->key.subject == ON_TIMER || most->key.subject == ON_PIPE ||
         most->key.subject == ON_DEVICE))
        most->is_idle = false;
}

static double sum_of(const charge_list *charges)
{
    double sum = 0;
    vec_each (charge, charges)
        sum += charge->time;
    return sum;
}

static int compare_blames(const void *left, const void *right)
{
    return COMPARE(((const struct blame *)right)->time, ((const struct blame *)left)->time);
}

/* On a path, a wait that looks idle may well be for the cause. */
static void choose_blames(struct inquiry *inquiry, double wall)
{
    vec_each (place, &inquiry->places.all)
        if (place->key.kind != WAIT_RUNNABLE && (double)place->time > SMALLEST_BLAME * wall &&
            (!place->is_idle ||
             (inquiry->kind == INQUIRY_OF_PATH && place->key.subject != ON_TIMER && place->count)))
            vec_push(&inquiry->blames,
                     (struct blame){.place = table_id(&inquiry->places.all, place),
                                    .time = (double)place->time});
    vec_sort(&inquiry->blames, compare_blames);
    inquiry->blames.count = MIN(inquiry->blames.count, MOST_BLAMES);
}

/* Workers that queue to accept a connection are idle, though it is a lock that they wait for. */
static bool is_for_want_of_work(struct inquiry *inquiry, const struct blame *blame)
{
    double idle = 0;
    vec_each (charge, &blame->charges) {
        const struct place *place = lineup_blocked_at(&inquiry->lineup, charge);
        idle += place && place->is_idle && place->awaits_client ? charge->time : 0;
    }
    return idle > blame->time * 0.9;
}

static void find_blames(struct inquiry *inquiry)
{
    const struct history *history = inquiry->history;
    queued_waits waits = {0};
    struct walk walk;
    walk_init(&walk, &inquiry->wakers);
    vec_each (blame, &inquiry->blames) {
        struct place *place = &inquiry->places.all.items[blame->place];
        waits.count = 0;
        vec_each (ref, &inquiry->wakers.waits) {
            u32 sample = wait_at(history, *ref)->sample;
            if (inquiry->places.by_sample[sample] == blame->place)
                vec_push(&waits, (struct queued_wait){
                                     place->key.subject == ON_LOCK
                                         ? history_object(history, &history->samples.items[sample])
                                         : 0,
                                     *ref});
        }
        queues_walk(&walk, &waits);
        inquiry->divided += inquiry->kind == INQUIRY_OF_SERVER ? walk.divided : 0;
        walk_take_charges(&walk, &blame->charges);
        place->is_idle |= inquiry->kind == INQUIRY_OF_SERVER && is_for_want_of_work(inquiry, blame);
    }
    walk_deinit(&walk);
    vec_deinit(&waits);
}

static bool is_blamed(const struct inquiry *inquiry, u32 place)
{
    vec_each (blame, &inquiry->blames)
        if (blame->place == place)
            return true;
    return false;
}

static void charge_server(struct inquiry *inquiry)
{
    const struct history *history = inquiry->history;
    struct walk walk;
    walk_init(&walk, &inquiry->wakers);
    for (u32 life = 0; life < history->lives.count; life++)
        walk_all_running(&walk, life);
    walk_take_charges(&walk, &inquiry->charges);
    walk_deinit(&walk);
    for (u32 i = 0; i < history->samples.count; i++) {
        u32 place = inquiry->places.by_sample[i];
        if (place != NO_PLACE && !inquiry_place(inquiry, place)->is_idle &&
            !is_blamed(inquiry, place))
            vec_push(&inquiry->charges, (struct charge){i, history->samples.items[i].life,
                                                        (double)history->samples.items[i].worth});
    }
    vec_each (blame, &inquiry->blames)
        if (!inquiry_place(inquiry, blame->place)->is_idle)
            vec_each (charge, &blame->charges)
                vec_push(&inquiry->charges, *charge);
    inquiry->whole = sum_of(&inquiry->charges);
}

/* Most of the path is waits whose wakers were not found, while threads ran all the same. */
static bool has_lost_its_way(const struct inquiry *inquiry, const struct recording *recording)
{
    double lost = inquiry->path.unknown;
    vec_each (charge, &inquiry->path.charges) {
        const struct place *place = lineup_blocked_at(&inquiry->lineup, charge);
        if (place && (place->key.subject == ON_THREAD || place->key.subject == ON_CHILD ||
                      place->key.kind == WAIT_UNKNOWN))
            lost += charge->time;
    }
    return lost > inquiry->whole / 2 &&
           (double)recording->facts[FACT_ALL_BLOCKED_TIME] < inquiry->whole / 2;
}

/* A server that is run as a command ends by a signal. */
static bool was_interrupted(int status)
{
    return WIFSIGNALED(status) && (WTERMSIG(status) == SIGINT || WTERMSIG(status) == SIGTERM ||
                                   WTERMSIG(status) == SIGKILL);
}

/* Format 1 has no running. */
static bool has_lives(const struct recording *recording, const struct history *history)
{
    return recording->format_version > 1 && history->end > history->start;
}

void inquiry_init(struct inquiry *inquiry, const struct recording *recording,
                  struct profile *profile, struct symbolizer *symbolizer)
{
    struct history *history = &profile->history;
    *inquiry = (struct inquiry){.history = history, .timer = NO_PLACE};
    wakers_init(&inquiry->wakers, history);
    places_init(&inquiry->places, &inquiry->wakers, profile, symbolizer);
    lineup_init(&inquiry->lineup, history, &inquiry->places, profile, symbolizer);
    if (!has_lives(recording, history))
        return;
    critical_path_find(&inquiry->path, &inquiry->wakers, recording->facts[FACT_WALL_TIME], NULL);
    inquiry->whole = sum_of(&inquiry->path.charges) + inquiry->path.unknown;
    bool has_ended = inquiry->path.has_end && recording_knows(recording, FACT_WAIT_STATUS) &&
                     !was_interrupted((int)recording->facts[FACT_WAIT_STATUS]);
    inquiry->timer = has_ended ? find_timer(inquiry) : NO_PLACE;
    inquiry->kind = has_ended && inquiry->timer == NO_PLACE && !has_lost_its_way(inquiry, recording)
                        ? INQUIRY_OF_PATH
                        : INQUIRY_OF_SERVER;
    if (inquiry->timer != NO_PLACE)
        inquiry->places.all.items[inquiry->timer].is_idle = true;
    if (inquiry->kind == INQUIRY_OF_SERVER)
        find_pace_setter(inquiry, recording);
    choose_blames(inquiry, inquiry->whole);
    find_blames(inquiry);
    if (inquiry->kind == INQUIRY_OF_SERVER) {
        charge_server(inquiry);
        places_count_idle_threads(&inquiry->places, history);
        return;
    }
    vec_each (charge, &inquiry->path.charges)
        vec_push(&inquiry->charges, *charge);
    inquiry->divided = inquiry->path.divided;
}

void inquiry_deinit(struct inquiry *inquiry)
{
    vec_each (blame, &inquiry->blames)
        vec_deinit(&blame->charges);
    vec_deinit(&inquiry->blames);
    vec_deinit(&inquiry->charges);
    critical_path_deinit(&inquiry->path);
    lineup_deinit(&inquiry->lineup);
    places_deinit(&inquiry->places);
    wakers_deinit(&inquiry->wakers);
}

double inquiry_lock_time(const struct inquiry *inquiry)
{
    AUTO_FREE double *on_path = xzalloc(inquiry->history->lives.count + 1, sizeof(double));
    double time = 0;
    vec_each (charge, &inquiry->charges)
        on_path[charge->life] += charge->time;
    vec_each (blame, &inquiry->blames) {
        const struct place *place = inquiry_place(inquiry, blame->place);
        if (place->key.subject != ON_LOCK || place->is_idle)
            continue;
        vec_each (charge, &blame->charges)
            if (inquiry->kind == INQUIRY_OF_SERVER ||
                on_path[charge->life] > ON_PATH_ABOVE * inquiry->whole / place->threads)
                time += charge->time;
    }
    return time;
}

char *inquiry_name_lock(const struct inquiry *inquiry, const struct recording *recording,
                        const struct place *place, u32 sample)
{
    if (place->key.kind == WAIT_INTERPRETER_LOCK)
        return xstrdup(language_facts(place->language)->lock);
    if (place->key.kind == WAIT_OWN_LOCK)
        return xstrdup(symbolizer_function(inquiry->lineup.symbolizer, place->site)->name);
    const struct history_sample *wait = &inquiry->history->samples.items[sample];
    const struct stored_lock *stored = table_find(&recording->locks, wait->address);
    const struct history_variable *variable =
        table_find(&inquiry->history->variables, history_object(inquiry->history, wait));
    const char *name = stored ? stored->name : variable ? variable->name : NULL;
    char *readable = name && !stored ? demangle(name) : NULL;
    return readable || !name ? readable : xstrdup(name);
}

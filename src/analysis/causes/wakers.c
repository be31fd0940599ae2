/*
 * A wait ends when its thread next runs, a moment after it was woken. So the waker is among the
 * threads that ran just before. The waits are taken in order of their ends, beside a list of the
 * latest turns, and each thread there gets points for what speaks for it.
 */
#include "analysis/causes/wakers.h"

#include "analysis/causes/interpreter_lock.h"
#include "base/clock.h"
#include "base/language.h"
#include "base/text.h"

#define USUAL_DELAY (300 * MICROSECOND) /* from a wake-up to a turn */
#define LONGEST_DELAY (50 * MILLISECOND)
#define COINCIDENCE MILLISECOND
#define EXIT_DELAY (10 * MILLISECOND) /* from an exit's record to the wake-ups that it makes */
#define RECENT_TURNS 64               /* beside those that are going on */
#define RECENT_EXITS 1024
#define EXIT_BLURS 3 /* a polled thread's wait may seem to end so long before its child does */
#define MOST_WAKERS 8
#define NEIGHBOURHOOD 256   /* bytes: the futexes of one queue */
#define SAME_OBJECT 8       /* bytes: a condition has two */
#define ASIDE_PART 20       /* of a life, or of a sleep */
#define MOST_SINCE_SLEEP 16 /* segments */
#define FEWEST_POLLS 3
#define MOST_GENERATIONS 16
#define UNFIT INT32_MIN

struct turn {
    u64 start, end;
    u32 life, segment;
};

struct object {
    u64 key;
    bool is_lock;
    u32 last_served; /* the life whose wait on it ended last, plus one */
    u64 last_end;
};

/* A thread's waits in a neighbourhood. */
struct visit {
    struct {
        u64 neighbourhood, life;
    } key;
    u64 lowest, highest;
};

struct inference {
    struct wakers *wakers;
    struct history *history;
    VEC(struct turn) turns, recent;
    VEC(struct wait_ref) exits;
    size_t next_turn;
    bool *is_monitor; /* by life */
    TABLE(struct object) objects;
    TABLE(struct visit) visits;
};

struct question {
    const struct life *life;
    struct life_segment *wait;
    const struct history_sample *sample;
    struct wait_label label;
    const struct object *object; /* may be NULL */
};

static const struct life *life_at(const struct inference *inference, u32 life)
{
    return &inference->history->lives.items[life];
}

static void note_wait(struct inference *inference, u32 life, const struct life_segment *wait)
{
    const struct history_sample *sample = &inference->history->samples.items[wait->sample];
    if (!sample->address)
        return;
    struct wait_label label = wait_label_of_code(sample->code);
    struct visit wanted = {.key = {sample->address / NEIGHBOURHOOD, life}};
    struct visit *visit = table_get(&inference->visits, wanted.key);
    visit->lowest = visit->lowest ? MIN(visit->lowest, sample->address) : sample->address;
    visit->highest = MAX(visit->highest, sample->address);
    table_get(&inference->objects, history_object(inference->history, sample))->is_lock |=
        wait->ending.kind == ENDING_HOLDER || label.kind != CAUSE_FUTEX || label.futex.is_shared;
}

static bool needs_inference(const struct life_segment *wait)
{
    return wait->ending.kind != ENDING_WOKEN && wait->ending.kind != ENDING_TIMEOUT;
}

/* It sleeps for ever longer while it finds nothing to do, as Go's does, and wakes no one as a rule.
 */
static bool backs_off(const struct history *history, const struct life *life)
{
    u32 brief = 0, lengthy = 0;
    vec_each (wait, &life->segments) {
        if (wait->state != STATE_BLOCKED || history_label(history, wait).kind != CAUSE_TIMER)
            continue;
        brief += wait->end - wait->start <= 2 * USUAL_DELAY;
        lengthy += wait->time > 10 * USUAL_DELAY;
    }
    return brief >= FEWEST_POLLS * 2 && lengthy >= FEWEST_POLLS && !history->blur;
}

static void list_events(struct inference *inference)
{
    const struct history *history = inference->history;
    vec_each (life, &history->lives) {
        u32 id = table_id(&history->lives, life);
        vec_each (segment, &life->segments) {
            u32 index = (u32)(segment - life->segments.items);
            if (segment->state == STATE_RUNNING)
                vec_push(&inference->turns, (struct turn){segment->start, segment->end, id, index});
            if (segment->state != STATE_BLOCKED)
                continue;
            vec_push(&inference->wakers->waits, (struct wait_ref){segment->end, id, index});

            if (needs_inference(segment))
                note_wait(inference, id, segment);
        }
        inference->is_monitor[id] = backs_off(history, life);
        if (life->exit)
            vec_push(&inference->exits, (struct wait_ref){life->exit, id, 0});
    }
    vec_sort(&inference->turns, compare_u64);
    vec_sort(&inference->exits, compare_u64);
    vec_sort(&inference->wakers->waits, compare_u64);
}

static void add_recent(struct inference *inference, const struct turn *turn)
{
    struct turn *oldest = inference->recent.items;
    vec_each (other, &inference->recent) {
        if (other->life == turn->life) {
            *other = *turn;
            return;
        }
        oldest = other->end < oldest->end ? other : oldest;
    }
    if (inference->recent.count >= RECENT_TURNS && oldest->end <= turn->start)
        *oldest = *turn;
    else
        vec_push(&inference->recent, *turn);
}

static void advance(struct inference *inference, u64 time)
{
    while (inference->next_turn < inference->turns.count &&
           inference->turns.items[inference->next_turn].start < time)
        add_recent(inference, &inference->turns.items[inference->next_turn++]);
}

static void add_waker(struct inference *inference, struct life_segment *wait, u32 life,
                      bool is_inferred)
{
    if (!wait->waker_count++)
        wait->first_waker = (u32)inference->wakers->lives.count;
    wait->is_inferred = is_inferred;
    vec_push(&inference->wakers->lives, life);
}

static bool exits_within(const struct inference *inference, const struct life *life,
                         const struct life_segment *wait, u64 delay)
{
    return life->exit > wait->start &&
           life->exit <= wait->end + EXIT_BLURS * inference->history->blur &&
           wait->end - MIN(wait->end, life->exit) <= delay;
}

static bool is_plain_sleep(struct wait_label label)
{
    return label.kind == CAUSE_TIMER && label.call && strstr(label.call->name, "nanosleep");
}

static bool is_exit_for(const struct inference *inference, const struct question *question,
                        const struct life *life)
{
    const struct life *first = table_find(&inference->history->lives, life->pid);
    const struct ending *ending = &question->wait->ending;
    if (life == question->life || life->birth >= question->wait->end)
        return false;
    if (question->label.kind == CAUSE_JOIN || question->label.kind == CAUSE_FUTEX)
        return ending->kind == ENDING_HOLDER ? life->key == ending->who
                                             : life->pid == question->life->pid;
    return life->parent_pid == question->life->pid && first && first->exit &&
           first->exit <= life->exit;
}

/*
 * The thread that is joined, or the child whose end a wait or a signal tells of. Others may end
 * before the woken thread runs, so for a join one that it has started comes before a later one.
 */
static u32 find_exit(const struct inference *inference, const struct question *question)
{
    const struct life_segment *wait = question->wait;
    enum cause_kind kind = question->label.kind;
    u64 delay = kind == CAUSE_JOIN || kind == CAUSE_CHILD ? UINT64_MAX : EXIT_DELAY;
    if ((kind == CAUSE_FUTEX && wait->ending.kind != ENDING_OUTSIDE) ||
        is_plain_sleep(question->label) || question->sample->medium == MEDIUM_DISK)
        return NO_LIFE;
    size_t count =
        vec_count_up_to(&inference->exits, end, wait->end + EXIT_BLURS * inference->history->blur);
    u32 latest = NO_LIFE, own = table_id(&inference->history->lives, question->life);
    for (size_t i = count; i-- && count - i <= RECENT_EXITS;) {
        const struct life *life = life_at(inference, inference->exits.items[i].life);
        if (!exits_within(inference, life, wait, latest == NO_LIFE ? delay : LONGEST_DELAY))
            break;
        if (!is_exit_for(inference, question, life))
            continue;
        if (kind != CAUSE_JOIN || life->creator == own)
            return inference->exits.items[i].life;
        latest = latest == NO_LIFE ? inference->exits.items[i].life : latest;
    }
    return latest;
}

static bool descends_from(const struct inference *inference, const struct life *life, i32 pid)
{
    for (unsigned i = 0; life && life->pid != pid && i < MOST_GENERATIONS; i++)
        life = table_find(&inference->history->lives, life->parent_pid);
    return life && life->pid == pid;
}

static bool is_waiting_at(const struct life *life, size_t index)
{
    return index >= life->segments.count || life->segments.items[index].state == STATE_BLOCKED;
}

/* It had just been woken itself, or it had nothing more to do. */
static bool is_coincident(const struct life *life, const struct turn *turn, u64 time)
{
    const struct life_segment *own = &life->segments.items[turn->segment];
    if (own->time < own->end - own->start) /* it switches all the time */
        return turn->end + COINCIDENCE >= time;
    return (turn->start + COINCIDENCE >= time && is_waiting_at(life, (size_t)turn->segment - 1)) ||
           (turn->end + COINCIDENCE >= time && turn->end <= time + USUAL_DELAY &&
            is_waiting_at(life, turn->segment + 1));
}

/* Where looks cannot tell who came first, one that was woken too is less likely than one that
 * slept. */
static int points_for_timing(const struct history *history, const struct life *life,
                             const struct turn *turn, u64 time)
{
    if (!history->blur)
        return 2 * is_coincident(life, turn, time);
    for (size_t i = turn->segment;
         i-- && life->segments.items[i].end + 2 * history->blur >= time;) {
        const struct life_segment *wait = &life->segments.items[i];
        if (wait->state != STATE_BLOCKED || wait->time <= history->blur)
            continue;
        enum cause_kind kind = history_label(history, wait).kind;
        bool was_woken = kind == CAUSE_FUTEX || kind == CAUSE_JOIN || kind == CAUSE_SEMAPHORE ||
                         kind == CAUSE_FILE_LOCK;
        return was_woken && wait->ending.kind != ENDING_TIMEOUT ? -4 : 2;
    }
    return 0;
}

/* It waits on the same thing at other times, or better, on one that lies beside it. */
static int points_for_visits(const struct inference *inference, const struct question *question,
                             u32 life)
{
    u64 address = question->sample->address;
    int points = 0;
    for (u64 near = address - NEIGHBOURHOOD / 2, i = 0; i < 2; near += NEIGHBOURHOOD, i++) {
        struct visit wanted = {.key = {near / NEIGHBOURHOOD, life}};
        const struct visit *visit = table_find(&inference->visits, wanted.key);
        if (visit)
            points = MAX(points, 1 + (visit->lowest + SAME_OBJECT <= address ||
                                      visit->highest >= address + SAME_OBJECT));
    }
    return points;
}

static int points_for_holding(const struct question *question, const struct life *life, u32 id)
{
    const struct object *object = question->object;
    const struct ending *ending = &question->wait->ending;
    bool has_changed_hands = object && object->is_lock && object->last_end > question->wait->start;
    if (has_changed_hands && object->last_served == id + 1)
        return 5;
    if ((ending->kind == ENDING_HOLDER && ending->who == life->key) ||
        (ending->kind == ENDING_PEER && ending->who == life->pid && object))
        return has_changed_hands ? 3 : 8;
    return 0;
}

/* Whether the kind of wait, and the clue, let this thread be the one. */
static bool is_fit(const struct inference *inference, const struct question *question,
                   const struct life *life, bool has_a_sign)
{
    const struct ending *ending = &question->wait->ending;
    enum cause_kind kind = question->label.kind;
    if (ending->kind == ENDING_OUTSIDE) /* the descriptors and locks of a process that has ended */
        return life->pid != question->life->pid && kind != CAUSE_FUTEX &&
               question->sample->medium != MEDIUM_DISK && inference->history->heard_wakes &&
               exits_within(inference, life, question->wait, EXIT_DELAY);
    if (ending->kind == ENDING_INTERRUPT)
        return life->key == ending->who && has_a_sign;
    if (kind == CAUSE_FUTEX || kind == CAUSE_JOIN || kind == CAUSE_TIMER)
        return question->label.futex.is_shared || life->pid == question->life->pid;
    if (kind == CAUSE_CHILD)
        return life->parent_pid == question->life->pid && has_a_sign;
    if (ending->kind == ENDING_PEER && kind == CAUSE_DESCRIPTOR)
        return descends_from(inference, life, ending->who);
    return has_a_sign || ending->kind == ENDING_INSIDE || kind == CAUSE_SEMAPHORE;
}

/* From Ruby 3.3, a thread that runs no script is told of every wait, and so is always just there.
 */
static bool is_rubys_timer(const struct inference *inference, const struct question *question,
                           const struct turn *turn)
{
    const struct life *life = life_at(inference, turn->life);
    if (question->life->language != LANGUAGE_RUBY || life->language ||
        life->pid != question->life->pid)
        return false;
    const struct life_segment *last =
        history_next_wait(inference->history, life, turn->segment, -1);
    const struct syscall *call = last ? history_label(inference->history, last).call : NULL;
    return call && text_starts(call->name, "epoll");
}

static int points_of(const struct inference *inference, const struct question *question,
                     const struct turn *turn)
{
    const struct life *life = life_at(inference, turn->life);
    u64 end = question->wait->end, delay = end - MIN(end, turn->end);
    if (life == question->life || turn->end <= question->wait->start || delay > LONGEST_DELAY ||
        is_rubys_timer(inference, question, turn))
        return UNFIT;
    int points = points_for_timing(inference->history, life, turn, end) +
                 points_for_holding(question, life, turn->life);
    if (question->object)
        points += points_for_visits(inference, question, turn->life);
    if (!is_fit(inference, question, life, points > 0))
        return UNFIT;
    delay -= MIN(delay, inference->history->blur);
    return points - (delay > USUAL_DELAY ? 3 : 0) - (delay > 10 * USUAL_DELAY ? 3 : 0) -
           (inference->is_monitor[turn->life] && points <= 2 ? 3 : 0);
}

static void choose_among_recent(struct inference *inference, const struct question *question)
{
    u32 best[MOST_WAKERS];
    size_t count = 0;
    int most = UNFIT;
    vec_each (turn, &inference->recent) {
        int points = points_of(inference, question, turn);
        count = points > most ? 0 : count;
        most = MAX(most, points);
        if (points == most && points != UNFIT && count < MOST_WAKERS)
            best[count++] = turn->life;
    }
    for (size_t i = 0; i < count; i++)
        add_waker(inference, question->wait, best[i], true);
}

static const struct life_segment *next_wait(const struct history *history, const struct life *life,
                                            const struct life_segment *wait, int step)
{
    return history_next_wait(history, life, (size_t)(wait - life->segments.items), step);
}

static bool is_timed(const struct history *history, const struct life_segment *wait)
{
    return wait && (wait->ending.kind == ENDING_TIMEOUT ||
                    history_label(history, wait).kind == CAUSE_TIMER);
}

/* The last of a few waits before (-1) or after (1) this one; NULL unless all or none are timed. */
static const struct life_segment *pass_waits(const struct history *history, const struct life *life,
                                             const struct life_segment *wait, int step,
                                             bool are_timed)
{
    const struct life_segment *last = wait;
    for (int i = 1; last && i < FEWEST_POLLS; i++) {
        wait = wait ? next_wait(history, life, wait, step) : NULL;
        last = is_timed(history, wait) != are_timed ? NULL : wait ? wait : last;
    }
    return last;
}

/* A row of sleeps that ends for good once a thread or a child has finished was polling for that. */
static void find_polled(struct inference *inference, const struct question *question)
{
    const struct life *own = question->life;
    struct life_segment *wait = question->wait;
    if (!pass_waits(inference->history, own, wait, 1, false))
        return;
    const struct life_segment *first = pass_waits(inference->history, own, wait, -1, true);
    vec_each (turn, &inference->recent) {
        const struct life *life = life_at(inference, turn->life);
        if (first && life != own && (life->pid == own->pid || life->parent_pid == own->pid) &&
            life->birth < first->start && !wait->waker_count && life->exit > wait->start &&
            life->exit + MIN(inference->history->blur, COINCIDENCE) <= wait->end)
            add_waker(inference, wait, turn->life, true);
    }
    wait->is_poll = wait->waker_count;
}

/* A sleep that is cut short, and after which its thread is gone, was ended by another's exit(). */
static bool is_killed_asleep(const struct inference *inference, const struct question *question)
{
    const struct life_segment *wait = question->wait;
    return question->label.kind == CAUSE_TIMER && needs_inference(wait) &&
           (wait->ending.kind == ENDING_INSIDE || !is_plain_sleep(question->label)) &&
           question->life->exit && !next_wait(inference->history, question->life, wait, 1) &&
           question->life->exit <= wait->end + COINCIDENCE + 2 * inference->history->blur;
}

/* A thread that is told to stop and is then joined has not held anything up before that. */
static bool is_told_to_stop(const struct life *waker, const struct life_segment *wait)
{
    return waker->segments.count && waker->exit && waker->exit <= wait->end + EXIT_DELAY &&
           (wait->end - wait->start) * ASIDE_PART <
               waker->exit - MIN(waker->exit, waker->segments.items[0].start);
}

/* Nor has one that comes out of a long sleep, and only then gets in the way for a moment. */
static bool interrupts(const struct history *history, const struct life *waker,
                       const struct life_segment *wait)
{
    size_t count = life_count_before(waker, wait->start);
    for (size_t i = count - MIN(count, MOST_SINCE_SLEEP); i < count; i++) {
        const struct life_segment *sleep = &waker->segments.items[i];
        if (sleep->state == STATE_BLOCKED && sleep->end <= wait->start + history->blur &&
            (wait->end - MIN(wait->end, sleep->end)) * ASIDE_PART < sleep->time &&
            is_timed(history, sleep))
            return true;
    }
    return false;
}

/* Nor has a virtual machine's own thread, such as its collector, before it stops the program. */
static bool is_runtimes(const struct life *waker, const struct life *life)
{
    return language_facts(life->language)->is_vm && life->runs_scripts && !waker->runs_scripts &&
           waker->pid == life->pid;
}

static bool is_aside(const struct inference *inference, const struct question *question)
{
    const struct life_segment *wait = question->wait;
    const struct life *waker = life_at(inference, waker_of(inference->wakers, wait, 0));
    /* node hears by a descriptor of the work that it gave to its pool. */
    bool awaits_pool =
        question->label.kind == CAUSE_DESCRIPTOR && question->life->language == LANGUAGE_JAVASCRIPT;
    return is_told_to_stop(waker, wait) || interrupts(inference->history, waker, wait) ||
           (!awaits_pool && is_runtimes(waker, question->life));
}

/*
 * A short wait has the stack of its neighbour, so it may only seem to be for the lock. A thread
 * that never runs a script, such as Ruby's timer, therefore answers for that wait alone.
 */
static void find_interpreting(struct inference *inference, const struct question *question)
{
    u32_vec others = {0};
    vec_each (turn, &inference->recent) {
        const struct life *life = life_at(inference, turn->life);
        if (life != question->life && life->pid == question->life->pid)
            vec_push(&others, turn->life);
    }
    u32 holder = interpreter_lock_holder(inference->history, question->wait, &others);
    if (holder != NO_LIFE)
        add_waker(inference, question->wait, holder, !inference->history->heard_wakes);
    question->wait->is_aside = holder != NO_LIFE && !life_at(inference, holder)->runs_scripts;
    vec_deinit(&others);
}

static void answer(struct inference *inference, const struct question *question)
{
    struct life_segment *wait = question->wait;
    bool is_woken = wait->ending.kind == ENDING_WOKEN;
    if (segment_awaits_interpreter(inference->history, wait)) {
        find_interpreting(inference, question);
        return;
    }
    u32 found = is_woken                ? history_find_life(inference->history, wait->ending.who)
                : needs_inference(wait) ? find_exit(inference, question)
                                        : NO_LIFE;
    if (found != NO_LIFE)
        add_waker(inference, wait, found, !is_woken && !inference->history->heard_wakes);
    else if (is_timed(inference->history, wait) && !is_killed_asleep(inference, question))
        find_polled(inference, question);
    else if (!is_woken && question->label.kind != CAUSE_PAGE_FAULT)
        choose_among_recent(inference, question);
    wait->is_aside = wait->waker_count && !wait->is_poll && is_aside(inference, question);
}

void wakers_init(struct wakers *wakers, struct history *history)
{
    AUTO_FREE bool *is_monitor = xzalloc(history->lives.count + 1, sizeof(bool));
    struct inference inference = {.wakers = wakers, .history = history, .is_monitor = is_monitor};
    *wakers = (struct wakers){.history = history};
    list_events(&inference);
    vec_each (ref, &wakers->waits) {
        struct life *life = &history->lives.items[ref->life];
        struct life_segment *wait = &life->segments.items[ref->segment];
        const struct history_sample *sample = &history->samples.items[wait->sample];
        struct object *object = table_find(&inference.objects, history_object(history, sample));
        advance(&inference, wait->end + history->blur);
        if (wait->end < history->end || life->exit) /* else it has not ended */
            answer(&inference, &(struct question){life, wait, sample,
                                                  wait_label_of_code(sample->code), object});
        if (object)
            *object = (struct object){object->key, object->is_lock, ref->life + 1, wait->end};
    }
    vec_deinit(&inference.turns);
    vec_deinit(&inference.recent);
    vec_deinit(&inference.exits);
    table_deinit(&inference.objects);
    table_deinit(&inference.visits);
}

void wakers_deinit(struct wakers *wakers)
{
    vec_deinit(&wakers->lives);
    vec_deinit(&wakers->waits);
}

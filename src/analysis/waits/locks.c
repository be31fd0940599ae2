#include "analysis/waits/locks.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "event/waiting.h"
#include "machine/data.h"

/* Of a pthread_rwlock_t, the largest. A variable no larger is the lock itself. */
#define LARGEST_LOCK 64
#define SPIN_SLACK (10 * MICROSECOND) /* a spinlock is seldom held for longer */

struct contention {
    struct lock_row row;
    u64 time;
};

static void waits_add(struct lock_waits *sum, struct lock_waits more)
{
    sum->count += more.count;
    sum->total += more.total;
    sum->longest = MAX(sum->longest, more.longest);
    sum->is_estimate |= more.is_estimate;
}

static void read_stack(struct locks *locks, const struct thread *thread,
                       const struct record *record)
{
    locations_of_stack(locks->locations, thread, &locks->events->events.items[record->event].attr,
                       record, &locks->frames);
    locks->stack.count = 0;
    vec_each (frame, &locks->frames)
        vec_push(&locks->stack, frame->location);
}

static const char *name_of(struct locks *locks, const struct variable *variable, u64 inside)
{
    AUTO_FREE char *readable =
        locks->symbolizer->demangles ? demangle(variable->symbol.name) : NULL;
    const char *name = readable ? readable : variable->symbol.name;
    u64 offset = variable->symbol.size <= LARGEST_LOCK
                     ? 0
                     : variable->offset - MIN(variable->offset, inside);
    return offset ? strpool_printf(&locks->symbolizer->strings, "%s+0x%" PRIx64, name, offset)
                  : strpool_add(&locks->symbolizer->strings, name);
}

/* A script's lock may give each waiter a futex of its own, so only its call site tells it apart. */
static u64 address_of(const struct wait_story *story, const struct sample *sample)
{
    return story->kind == WAIT_INTERPRETER_LOCK                      ? INTERPRETER_LOCK_ADDRESS
           : story->language && story->kind != WAIT_SHARED_SEMAPHORE ? 0
                                                                     : sample->address;
}

static void add_wait(struct locks *locks, const struct thread *thread, const struct record *record)
{
    const struct sample *sample = &record->sample;
    read_stack(locks, thread, record);
    struct wait_story story = wait_story_of(locks->symbolizer, &locks->stack);
    locks->slept += story.kind == WAIT_SLEEP ? sample->period : 0;
    locks->unexplained += story.is_unexplained ? sample->period : 0;
    if (!sample->weight || story.kind == WAIT_RUNNABLE ||
        (story.language && story.kind == WAIT_SLEEP) ||
        !(sample->address || wait_is_on_lock(story.kind) || story.kind == WAIT_FUTEX ||
          story.language))
        return;
    u64 address = address_of(&story, sample);
    const struct stored_lock *stored = table_find(locks->stored, address);
    /* glibc's rwlocks and conditions each have two futexes, side by side. */
    u64 inside = stored || !address             ? 0
                 : story.kind == WAIT_RWLOCK    ? 8 + sample->address % 8
                 : story.kind == WAIT_CONDITION ? sample->address % 8
                                                : 0;
    struct lock_row wanted = {
        .key = {address - inside, wait_kind_name(story.kind), record->pid, story.site}};
    struct variable variable;
    bool is_new;
    struct lock_row *row = table_add(&locks->rows, wanted.key, &is_new);
    *vec_last(&locks->sample_rows) = table_id(&locks->rows, row) + 1;
    row->group = wait_is_on_lock(story.kind) ? LOCKS_OF_USER : LOCKS_OTHER_WAITS;
    row->is_of_script = story.language;
    if (story.kind == WAIT_INTERPRETER_LOCK)
        row->name = language_facts(story.language)->lock;
    else if (stored)
        row->name = stored->name;
    else if (is_new && address &&
             process_find_variable(thread->process, sample->address, &variable))
        row->name = name_of(locks, &variable, inside);
    waits_add(&row->waits,
              (struct lock_waits){(double)sample->period / (double)sample->weight, sample->period,
                                  sample->weight, sample->period != sample->weight});
}

static const char *kernel_lock_type(u64 flags)
{
    enum {
        SPINS = 1,
        READS = 2,
        WRITES = 4,
        REAL_TIME = 8,
        PER_CPU = 16,
        MUTEX = 32
    };
    if (flags & (MUTEX | REAL_TIME | PER_CPU))
        return flags & MUTEX ? "mutex" : flags & PER_CPU ? "pcpu-sem" : "rtmutex";
    if (flags & (READS | WRITES))
        return flags & SPINS   ? (flags & READS ? "rwlock:R" : "rwlock:W")
               : flags & READS ? "rwsem:R"
                               : "rwsem:W";
    return flags & SPINS ? "spinlock" : "semaphore";
}

static u32 kernel_site(struct locks *locks)
{
    static const char *const own[] = {"spin_", "_lock_slowpath", "mutex_", "rwsem_",  "down_",
                                      "_raw_", "trace_",         "__down", "osq_lock"};
    vec_each (location, &locks->stack) {
        u32 frame = names_own_frame(symbolizer_name(locks->symbolizer, *location));
        bool is_own = false;
        array_each (word, own)
            is_own |= strstr(symbolizer_function(locks->symbolizer, frame)->name, *word) != NULL;
        if (!is_own)
            return frame;
    }
    return NO_FRAME;
}

/* A lock that is taken without a wait leaves no record, so only one taken meanwhile is known. */
static void add_kernel_wait(struct locks *locks, const struct lock_row *row, u64 start,
                            const struct record *end)
{
    struct kernel_taker *taker = table_get(&locks->kernel_takers, row->key.address);
    vec_push(&locks->kernel_waits,
             (struct kernel_wait){start, end->time, table_id(&locks->rows, row), end->tid,
                                  taker->time + SPIN_SLACK > start ? taker->tid : NO_THREAD,
                                  taker->time});
    taker->time = end->time;
    taker->tid = end->tid;
}

/* A mutex begins twice, spinning and then asleep; and a lock may be taken inside another's wait. */
static void add_contention(struct locks *locks, const struct thread *thread,
                           const struct record *record, bool begins)
{
    const struct perf_event_attr *attr = &locks->events->events.items[record->event].attr;
    u64 address =
        trace_field_number(trace_formats_field(locks->formats, attr, "lock_addr"), &record->sample);
    u64 key = hash_mix(address, record->tid ? (u32)record->tid : ~(u64)record->cpu);
    struct contention *begun = idmap_get(&locks->begun, key);
    if (begins && !begun) {
        read_stack(locks, thread, record);
        const char *type = kernel_lock_type(trace_field_number(
            trace_formats_field(locks->formats, attr, "flags"), &record->sample));
        struct contention contention = {{.key = {address, type, 0, kernel_site(locks)}},
                                        record->time};
        idmap_set(&locks->begun, key, xclone(&contention, sizeof(contention)));
    } else if (!begins && begun) {
        struct lock_row *row = table_get(&locks->rows, begun->row.key);
        row->group = LOCKS_OF_KERNEL;
        waits_add(&row->waits, (struct lock_waits){1, record->time - begun->time,
                                                   record->time - begun->time, false});
        add_kernel_wait(locks, row, begun->time, record);
        idmap_remove(&locks->begun, key);
        free(begun);
    }
}

void locks_add(struct locks *locks, const struct thread *thread, const struct record *record)
{
    const struct event *event = &locks->events->events.items[record->event];
    vec_push(&locks->sample_rows, 0);
    if (event_is_waiting(event))
        add_wait(locks, thread, record);
    else if (text_starts(event->name, "lock:contention_"))
        add_contention(locks, thread, record, text_starts(event->name, "lock:contention_begin"));
}

void locks_init(struct locks *locks, const struct recording *recording, struct locations *locations,
                struct symbolizer *symbolizer)
{
    *locks = (struct locks){.events = &recording->events,
                            .stored = &recording->locks,
                            .locations = locations,
                            .symbolizer = symbolizer,
                            .formats = trace_formats_create(&recording->tracing_data)};
}

void locks_deinit(struct locks *locks)
{
    size_t position = 0;
    trace_formats_destroy(locks->formats);
    for (void *begun; (begun = idmap_next(&locks->begun, &position));)
        free(begun);
    idmap_deinit(&locks->begun);
    table_deinit(&locks->rows);
    vec_deinit(&locks->sample_rows);
    vec_deinit(&locks->kernel_waits);
    table_deinit(&locks->kernel_takers);
    vec_deinit(&locks->frames);
    vec_deinit(&locks->stack);
}

static double rank_of(const struct lock_row *row, enum lock_order order)
{
    const struct lock_waits *waits = &row->waits;
    const double ranks[] = {(double)waits->total, waits->count, (double)waits->longest,
                            (double)waits->total / waits->count};
    return ranks[order];
}

static int compare_rows(const void *left, const void *right, void *order)
{
    return COMPARE(rank_of(right, *(enum lock_order *)order),
                   rank_of(left, *(enum lock_order *)order));
}

/* A lock outside the process is the same in all, and unknown ones are told apart by their site. */
static u64 owner_of(const struct locks *locks, const struct lock_row *row)
{
    if (!row->key.address)
        return row->key.site;
    return table_find(locks->stored, row->key.address) ? 0 : (u32)row->key.pid;
}

/* Where a stack is cut, only the other waits on its futex can tell that it is a lock's. */
void locks_finish(struct locks *locks)
{
    struct idmap by_futex = {0};
    vec_each (row, &locks->rows)
        if (row->group == LOCKS_OF_USER && row->key.address)
            idmap_set(&by_futex, hash_mix(row->key.address, owner_of(locks, row)), row);
    vec_each (row, &locks->rows) {
        const struct lock_row *known =
            idmap_get(&by_futex, hash_mix(row->key.address, owner_of(locks, row)));
        if (known && row->key.site == NO_FRAME && row->key.type == wait_kind_name(WAIT_FUTEX)) {
            row->group = LOCKS_OF_USER;
            row->key.type = known->key.type;
        }
    }
    idmap_deinit(&by_futex);
}

struct merged {
    struct {
        u64 place, more;
        const char *name;
    } key;
    struct lock_row row;
    u64 chief;
};

static struct merged merged_of(const struct locks *locks, const struct lock_row *row, bool by_site)
{
    const struct named_frame *site =
        row->key.site == NO_FRAME ? NULL : &locks->symbolizer->frames.items[row->key.site];
    return by_site
               ? (struct merged){.key = {site ? site->function : NO_FRAME, site ? site->line : 0,
                                         row->key.type}}
               : (struct merged){.key = {row->key.address, owner_of(locks, row), row->key.type}};
}

bool locks_are_merged(const struct locks *locks, const struct lock_row *row,
                      const struct lock_row *ranked, bool by_site)
{
    struct merged a = merged_of(locks, row, by_site), b = merged_of(locks, ranked, by_site);
    return row->group == ranked->group && a.key.place == b.key.place && a.key.more == b.key.more &&
           a.key.name == b.key.name;
}

void locks_rank(const struct locks *locks, enum lock_group group, bool by_site,
                enum lock_order order, lock_rows *ranked)
{
    TABLE(struct merged) all = {0};
    vec_each (row, &locks->rows) {
        if (row->group != group)
            continue;
        struct merged *merged = table_get(&all, merged_of(locks, row, by_site).key);
        struct lock_waits sum = merged->row.waits;
        waits_add(&sum, row->waits);
        if (row->waits.total >= merged->chief)
            merged->row = *row;
        merged->chief = MAX(merged->chief, row->waits.total);
        merged->row.waits = sum;
    }
    vec_each (merged, &all)
        vec_push(ranked, merged->row);
    if (ranked->count)
        qsort_r(ranked->items, ranked->count, sizeof(*ranked->items), compare_rows, &order);
    table_deinit(&all);
}

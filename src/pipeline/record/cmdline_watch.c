/*
 * Records come late, so /proc may already be telling of another program:
 *
 *     the process    exec A ............ exec B ..........................
 *     ferv                                       record A, look, record B
 *
 * The kernel stamps an exec's record before the new arguments can be read, and shows none in
 * between. So a line that was read before the next record's time is A's, and when that record comes
 * any other is withdrawn. For execs of which no record tells, a first look must also find the
 * thread's name as expected, and later ones the same start time and stack.
 */
#include "pipeline/record/cmdline_watch.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>

#include "base/file.h"
#include "base/text.h"
#include "pipeline/record/cmdline_text.h"

/* The pause between two looks at a program doubles, within these bounds. */
#define SHORTEST_PAUSE (10 * MILLISECOND)
#define LONGEST_PAUSE (500 * MILLISECOND)
#define YOUTH (200 * MILLISECOND)
#define SWEEP_INTERVAL (250 * MILLISECOND)
#define LOOKS_OF_SWEEP 64
/* For all looks but those that an exec brings. A long line counts as several. */
#define LOOKS_A_SECOND 1000
#define LOOKS_SAVED 250
#define BYTES_OF_LOOK (16 * KIB)
#define MOST_EARLY_TRIES 8
#define MOST_EARLIER_PROGRAMS 16

/* Columns of /proc/PID/stat, counted from the one after the name. */
enum {
    STAT_START = 19,
    STAT_STACK = 25,
};

/* What tells one program from the next with the same pid. Each is 0 if it is unknown. */
struct image {
    u64 start, stack;
};

struct earlier_program {
    const char *comm;
    char *text; /* may be NULL */
};

struct watched_program {
    i32 pid;
    const char *comm; /* at its start */
    struct image image;
    struct cmdline_history history;
    u64 first_look, last_look, next_look;
    u32 early_tries;
    bool is_forked, is_gone;
    VEC(struct earlier_program) earlier; /* of its process */
};

void cmdline_watch_init(struct cmdline_watch *watch, const struct cmdline_watch_setup *setup)
{
    *watch = (struct cmdline_watch){.setup = *setup, .looks_left = LOOKS_SAVED};
}

static void program_destroy(struct watched_program *program)
{
    vec_each (earlier, &program->earlier)
        free(earlier->text);
    vec_deinit(&program->earlier);
    cmdline_history_deinit(&program->history);
    free(program);
}

void cmdline_watch_deinit(struct cmdline_watch *watch)
{
    size_t position = 0;
    for (struct watched_program *program; (program = idmap_next(&watch->programs, &position));)
        program_destroy(program);
    idmap_deinit(&watch->programs);
    vec_deinit(&watch->young);
    buffer_deinit(&watch->raw);
}

static void tell(const struct cmdline_watch *watch, i32 pid, u64 since, const char *text)
{
    record_sink_add(
        &watch->setup.sink,
        &(struct record){
            .type = RECORD_CMDLINE, .time = since, .pid = pid, .tid = pid, .cmdline = text});
}

static void tell_news(const struct cmdline_watch *watch, struct watched_program *program)
{
    vec_each (phase, &program->history.phases) {
        if (phase->is_new)
            tell(watch, program->pid, phase->since, phase->text);
        phase->is_new = false;
    }
}

/* NULL unless it lives and has a name. */
static const struct thread *leader_of(const struct cmdline_watch *watch, i32 pid)
{
    const struct thread *leader = idmap_get(&watch->setup.machine->threads, (u32)pid);
    return leader && leader->is_named && !leader->exit_time ? leader : NULL;
}

static bool read_raw(struct cmdline_watch *watch, i32 pid)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%d/cmdline", watch->setup.proc, pid);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    watch->raw.count = 0;
    return fd >= 0 && file_read_rest(fd, &watch->raw);
}

static bool may_be_equal(u64 left, u64 right)
{
    return !left || !right || left == right;
}

/* Whether the process still runs the program, and so did when its line was read. */
static bool confirm(const struct cmdline_watch *watch, struct watched_program *program)
{
    AUTO_FREE char *text =
        file_read_text("%s/%d/task/%d/stat", watch->setup.proc, program->pid, program->pid);
    char *name = text ? strchr(text, '(') : NULL, *at = text ? strrchr(text, ')') : NULL;
    if (!name || !at || at < name) /* it has ended just now, and a record will say when */
        return !program->history.latest;
    u64 columns[STAT_STACK + 1] = {0};
    *at = '\0';
    for (size_t i = 0; i < ARRAY_SIZE(columns) && (at = strchr(at + 1, ' ')); i++)
        columns[i] = strtoull(at, NULL, 10);
    struct image image = {columns[STAT_START], columns[STAT_STACK]};
    const struct thread *leader = leader_of(watch, program->pid);
    bool is_same_name = leader && text_equal(leader->comm, name + 1);
    if (!may_be_equal(image.start, program->image.start) ||
        !may_be_equal(image.stack, program->image.stack) ||
        !(is_same_name || (image.stack && program->image.stack)))
        return false;
    program->image = (struct image){image.start, MAX(image.stack, program->image.stack)};
    return true;
}

static void look(struct cmdline_watch *watch, struct watched_program *program)
{
    struct cmdline_history *history = &program->history;
    bool is_title;
    program->last_look = clock_time(&watch->setup.clock);
    if (!read_raw(watch, program->pid)) {
        program->is_gone = errno == ENOENT || errno == ESRCH;
        watch->raw.count = 0;
    }
    u64 now = clock_time(&watch->setup.clock);
    program->first_look = program->first_look ? program->first_look : now;
    program->next_look = now + MIN(MAX(now - program->first_look, SHORTEST_PAUSE), LONGEST_PAUSE);
    watch->looks_left -= (double)(size_t)(watch->raw.count / BYTES_OF_LOOK);
    AUTO_FREE char *text = cmdline_from_raw(&watch->raw, &is_title);
    if (!text ||
        (!(history->latest && text_equal(history->latest, text)) && !confirm(watch, program)))
        return;
    cmdline_history_note(history, text, is_title, now);
    tell_news(watch, program);
}

static bool is_due(const struct cmdline_watch *watch, const struct watched_program *program,
                   u64 now)
{
    return now >= program->next_look && !program->is_gone && !watch->is_stopped;
}

/* Returns false once the ration is used up. */
static bool look_again(struct cmdline_watch *watch, struct watched_program *program, u64 now)
{
    double earned = LOOKS_A_SECOND * ns_to_seconds(now - MIN(now, watch->ration_time));
    watch->looks_left = MIN(MAX(watch->looks_left, -LOOKS_SAVED) + earned, LOOKS_SAVED);
    watch->ration_time = MAX(watch->ration_time, now);
    if (watch->looks_left < 1)
        return false;
    watch->looks_left--;
    look(watch, program);
    return true;
}

/* An exec's record comes before the arguments are in place, and the loader's maps after. */
static void look_early(struct cmdline_watch *watch, struct watched_program *program, u64 time)
{
    if (time < program->last_look || program->early_tries == MOST_EARLY_TRIES || program->is_gone ||
        watch->is_stopped)
        return;
    program->early_tries++;
    look(watch, program);
}

/* Returns the program, if there was one, for the caller to destroy. */
static struct watched_program *end_program(struct cmdline_watch *watch, const struct record *record)
{
    struct watched_program *program = idmap_get(&watch->programs, (u32)record->pid);
    if (!program)
        return NULL;
    idmap_remove(&watch->programs, (u32)record->pid);
    if (program->history.last_change >= record->time) {
        cmdline_history_withdraw(&program->history);
        tell_news(watch, program);
    }
    return program;
}

static void forget_process(struct cmdline_watch *watch, const struct record *record)
{
    struct watched_program *program = end_program(watch, record);
    if (program)
        program_destroy(program);
}

static struct watched_program *begin_program(struct cmdline_watch *watch, i32 pid, u64 start,
                                             bool is_newborn, const char *inherited)
{
    const struct thread *leader = leader_of(watch, pid);
    struct watched_program *program = xzalloc(1, sizeof(*program));
    program->pid = pid;
    program->comm = leader ? leader->comm : NULL;
    cmdline_history_init(&program->history, start, is_newborn, inherited);
    idmap_set(&watch->programs, (u32)pid, program);
    return program;
}

/* Most children exec at once, so the first look can wait. */
static void add_fork(struct cmdline_watch *watch, const struct record *record)
{
    forget_process(watch, record);
    if (record->misc & PERF_RECORD_MISC_FORK_EXEC)
        return;
    const struct watched_program *parent =
        idmap_get(&watch->programs, (u32)record->task.parent_pid);
    /* Only a line that the parent had by then is one that a reader will pass on. */
    bool inherits = parent && (!parent->history.phases.count ||
                               vec_last(&parent->history.phases)->since <= record->time);
    struct watched_program *child = begin_program(watch, record->pid, record->time, true,
                                                  inherits ? parent->history.latest : NULL);
    child->image.stack = parent ? parent->image.stack : 0;
    child->is_forked = true;
    child->next_look = record->time + MILLISECOND;
    vec_push(&watch->young, record->pid);
}

static const char *final_text(const struct watched_program *program)
{
    return program->history.phases.count ? vec_last(&program->history.phases)->text : NULL;
}

static void add_exec(struct cmdline_watch *watch, const struct record *record)
{
    struct watched_program *before = end_program(watch, record);
    struct watched_program *program = begin_program(watch, record->pid, record->time, true, NULL);
    if (before) {
        const char *text = final_text(before);
        program->earlier = before->earlier;
        memset(&before->earlier, 0, sizeof(before->earlier));
        if (program->earlier.count < MOST_EARLIER_PROGRAMS)
            vec_push(&program->earlier,
                     (struct earlier_program){before->comm, text ? xstrdup(text) : NULL});
        program_destroy(before);
    }
    vec_push(&watch->young, record->pid);
    look_early(watch, program, record->time);
}

/* `heap` ends by telling of its programs once more. Only their names say which is meant. */
static void repeat_exec(struct cmdline_watch *watch, const struct record *record)
{
    const struct watched_program *program = idmap_get(&watch->programs, (u32)record->pid);
    const struct thread *leader = leader_of(watch, record->pid);
    if (!program || !leader || program->earlier.count == MOST_EARLIER_PROGRAMS)
        return;
    size_t matches = program->comm == leader->comm;
    const char *text = final_text(program);
    vec_each (earlier, &program->earlier) {
        if (earlier->comm == leader->comm) {
            text = earlier->text;
            matches++;
        }
    }
    if (matches == 1 && text)
        tell(watch, record->pid, record->time, text);
}

/* A process that was already running is first met by its threads' names, or by a sample. */
static void add_sign_of_life(struct cmdline_watch *watch, const struct record *record)
{
    struct watched_program *program = idmap_get(&watch->programs, (u32)record->pid);
    if (!program && !record_is_mmap(record) && record->pid > 0 && leader_of(watch, record->pid))
        program =
            begin_program(watch, record->pid, record->time - MIN(record->time, 1), false, NULL);
    if (!program)
        return;
    if (!program->history.latest)
        look_early(watch, program, record->time);
    if (record->type == PERF_RECORD_SAMPLE && is_due(watch, program, record->time))
        look_again(watch, program, record->time);
}

void cmdline_watch_add(struct cmdline_watch *watch, const struct record *record)
{
    if (record->is_repeat) {
        if (record_is_exec(record))
            repeat_exec(watch, record);
    } else if (record_is_exec(record)) {
        add_exec(watch, record);
    } else if (record->type == PERF_RECORD_FORK && record->pid == record->tid) {
        add_fork(watch, record);
    } else if (record->type == PERF_RECORD_EXIT && record->pid == record->tid) {
        forget_process(watch, record);
    } else if (record->type == PERF_RECORD_SAMPLE || record->type == PERF_RECORD_COMM ||
               record_is_mmap(record)) {
        add_sign_of_life(watch, record);
    }
}

static bool has_young(void *context)
{
    return ((const struct cmdline_watch *)context)->young.count != 0;
}

/* A wake-up costs far more than a look, so a program whose arguments are known is left to others.
 */
static void visit_young(void *context, u64 now)
{
    struct cmdline_watch *watch = context;
    size_t kept = 0;
    vec_each (pid, &watch->young) {
        struct watched_program *program = idmap_get(&watch->programs, (u32)*pid);
        if (program && is_due(watch, program, now))
            look_again(watch, program, now);
        if (program && !program->is_gone && now < program->history.start + YOUTH &&
            (program->is_forked || !program->history.latest))
            watch->young.items[kept++] = *pid;
    }
    watch->young.count = kept;
}

/* For those that wait, and so have no samples. It goes on where it last stopped. */
static void sweep(void *context, u64 now)
{
    struct cmdline_watch *watch = context;
    for (size_t left = watch->programs.count, looks = 0; left && looks < LOOKS_OF_SWEEP; left--) {
        struct watched_program *program = idmap_next(&watch->programs, &watch->sweep_position);
        if (!program) {
            watch->sweep_position = 0;
            program = idmap_next(&watch->programs, &watch->sweep_position);
        }
        if (!is_due(watch, program, now))
            continue;
        if (!look_again(watch, program, now))
            return;
        looks++;
    }
}

void cmdline_watch_schedule(struct cmdline_watch *watch, struct run_loop *loop)
{
    run_loop_add(loop, (struct chore){.run = visit_young,
                                      .is_wanted = has_young,
                                      .context = watch,
                                      .interval = SHORTEST_PAUSE});
    run_loop_add(loop, (struct chore){.run = sweep, .context = watch, .interval = SWEEP_INTERVAL});
}

void cmdline_watch_stop(struct cmdline_watch *watch)
{
    watch->is_stopped = true;
}

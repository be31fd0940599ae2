#include "pipeline/live/wait_clues.h"

#include <linux/futex.h>
#include <poll.h>

#include "base/file.h"
#include "base/text.h"
#include "capture/process/process_memory.h"

#define MOST_DESCRIPTORS 32                 /* of a set; more are those of a server */
#define SET_MEMORY (250 * MILLISECOND)      /* for so long, an epoll set is not read again */
#define TIMER_SETTING (100 * MICROSECOND)   /* a timer starts a little before its wait */
#define LONGEST_TIMEOUT (UINT64_C(1) << 31) /* in seconds */
#define LOOK_ERROR (8 * MILLISECOND)        /* two usual ticks of the ptrace sampler */
#define MOST_REMEMBERED 65536

enum timeout_form {
    NO_TIMEOUT,
    IN_MILLISECONDS,
    AT_TIMESPEC,
    AT_TIMEVAL,
    OF_FUTEX,
    OF_CLOCK_SLEEP,
};

enum descriptors {
    ONE_TO_READ,
    ONE_TO_WRITE,
    POLL_ARRAY,
    SELECT_BITS,
    EPOLL_SET,
};

struct call_facts {
    const char *name; /* its start */
    enum descriptors descriptors;
    enum medium medium; /* that the call alone shows */
    enum timeout_form form;
    u8 timeout; /* which argument */
};

static const struct call_facts calls[] = {
    {"epoll_pwait2", EPOLL_SET, MEDIUM_UNKNOWN, AT_TIMESPEC, 3},
    {"epoll_", EPOLL_SET, MEDIUM_UNKNOWN, IN_MILLISECONDS, 3},
    {"poll", POLL_ARRAY, MEDIUM_UNKNOWN, IN_MILLISECONDS, 2},
    {"ppoll", POLL_ARRAY, MEDIUM_UNKNOWN, AT_TIMESPEC, 2},
    {"select", SELECT_BITS, MEDIUM_UNKNOWN, AT_TIMEVAL, 4},
    {"pselect6", SELECT_BITS, MEDIUM_UNKNOWN, AT_TIMESPEC, 4},
    {"futex_", ONE_TO_READ, MEDIUM_UNKNOWN, NO_TIMEOUT, 0},
    {"futex", ONE_TO_READ, MEDIUM_UNKNOWN, OF_FUTEX, 3},
    {"clock_nanosleep", ONE_TO_READ, MEDIUM_UNKNOWN, OF_CLOCK_SLEEP, 2},
    {"nanosleep", ONE_TO_READ, MEDIUM_UNKNOWN, AT_TIMESPEC, 0},
    {"semtimedop", ONE_TO_READ, MEDIUM_UNKNOWN, AT_TIMESPEC, 3},
    {"rt_sigtimedwait", ONE_TO_READ, MEDIUM_UNKNOWN, AT_TIMESPEC, 2},
    {"write", ONE_TO_WRITE, MEDIUM_UNKNOWN, NO_TIMEOUT, 0},
    {"sendfile", ONE_TO_WRITE, MEDIUM_UNKNOWN, NO_TIMEOUT, 0},
    {"send", ONE_TO_WRITE, MEDIUM_SOCKET, NO_TIMEOUT, 0},
    {"recv", ONE_TO_READ, MEDIUM_SOCKET, NO_TIMEOUT, 0},
    {"accept", ONE_TO_READ, MEDIUM_SERVED_SOCKET, NO_TIMEOUT, 0},
    {"connect", ONE_TO_WRITE, MEDIUM_OUTBOUND_SOCKET, NO_TIMEOUT, 0},
    {"pread", ONE_TO_READ, MEDIUM_DISK, NO_TIMEOUT, 0},
    {"pwrite", ONE_TO_WRITE, MEDIUM_DISK, NO_TIMEOUT, 0},
    {"fsync", ONE_TO_WRITE, MEDIUM_DISK, NO_TIMEOUT, 0},
    {"fdatasync", ONE_TO_WRITE, MEDIUM_DISK, NO_TIMEOUT, 0},
    {"sync", ONE_TO_WRITE, MEDIUM_DISK, NO_TIMEOUT, 0},
    {"msync", ONE_TO_WRITE, MEDIUM_DISK, NO_TIMEOUT, 0},
    {"", ONE_TO_READ, MEDIUM_UNKNOWN, NO_TIMEOUT, 0},
};

struct question {
    struct clue_finder *finder;
    i32 pid, tid;
    const struct wait_cause *cause;
    const u64 *arguments;
    const struct call_facts *facts;
    struct wait_clues clues;
};

void clue_finder_init(struct clue_finder *finder, const struct machine *machine, struct clock clock)
{
    *finder = (struct clue_finder){0};
    links_init(&finder->links, machine, clock);
}

void clue_finder_deinit(struct clue_finder *finder)
{
    links_deinit(&finder->links);
    table_deinit(&finder->descriptors);
    vec_deinit(&finder->fds);
}

static u64 now(const struct question *question)
{
    return clock_time(&question->finder->links.clock);
}

static void read_timeout(struct question *question)
{
    struct wait_clues *clues = &question->clues;
    enum timeout_form form = question->facts->form;
    u64 argument = question->arguments[question->facts->timeout], parts[2];
    u32 operation = (u32)question->arguments[1], command = operation & (u32)FUTEX_CMD_MASK;
    if (form == IN_MILLISECONDS)
        clues->timeout = (u64)MAX((i32)argument, 0) * MILLISECOND;
    if (form < AT_TIMESPEC || !argument ||
        process_memory_read(question->tid, argument, parts, sizeof(parts)) != sizeof(parts) ||
        parts[0] >= LONGEST_TIMEOUT * 2 || parts[1] >= SECOND)
        return;
    u64 time = parts[0] * SECOND + parts[1] * (form == AT_TIMEVAL ? MICROSECOND : 1);
    clues->timeout_read_time = now(question);
    bool is_absolute = form == OF_FUTEX ? command != FUTEX_WAIT
                                        : form == OF_CLOCK_SLEEP && (operation & TIMER_ABSTIME);
    bool is_date = form == OF_FUTEX ? (operation & FUTEX_CLOCK_REALTIME) || command == FUTEX_LOCK_PI
                                    : (clockid_t)question->arguments[0] == CLOCK_REALTIME;
    if (!is_absolute)
        clues->timeout = time;
    else if (is_date)
        clues->deadline = time - MIN(time, clock_to_date(0));
    else
        clues->deadline = time;
}

static bool may_hold(const struct question *question, u32 tid)
{
    const struct thread *thread = idmap_get(&question->finder->links.machine->threads, tid);
    return thread && (i32)tid != question->tid &&
           (question->cause->futex.is_shared || thread->process->pid == question->pid);
}

/*
 * A futex with an owner holds that one's id. glibc keeps the owner of any other mutex 8 bytes after
 * its futex, and the writer of an rwlock 16 and 12 bytes after its two.
 */
static void read_owner(struct question *question)
{
    static const u8 places[] = {2, 4, 3};
    u32 words[5] = {0}, expected = (u32)question->arguments[2];
    process_memory_read(question->tid, question->cause->object, words, sizeof(words));
    u32 owner = question->cause->futex.is_owned || (expected & FUTEX_WAITERS)
                    ? words[0] & FUTEX_TID_MASK
                    : 0;
    array_each (place, places)
        owner = may_hold(question, owner) ? owner : words[*place];
    if (may_hold(question, owner))
        question->clues.ending = (struct ending){ENDING_HOLDER, (i32)owner};
    question->clues.read_time = now(question);
}

static void list_polled(const struct question *question, i32_vec *fds)
{
    struct pollfd all[MOST_DESCRIPTORS + 1];
    size_t size = process_memory_read(question->tid, question->arguments[0], all,
                                      MIN(question->arguments[1], ARRAY_SIZE(all)) * sizeof(*all));
    for (size_t i = 0; i < size / sizeof(*all); i++)
        if (all[i].fd >= 0)
            vec_push(fds, all[i].fd);
}

static void list_selected(const struct question *question, i32_vec *fds)
{
    u32 count = MIN((u32)question->arguments[0], FD_SETSIZE);
    for (const u64 *set = question->arguments + 1; set <= question->arguments + 2; set++) {
        u8 bits[FD_SETSIZE / 8] = {0};
        if (*set)
            process_memory_read(question->tid, *set, bits, (count + 7) / 8);
        for (u32 fd = 0; fd < count; fd++)
            if (bits[fd / 8] & BIT(fd % 8))
                vec_push(fds, (i32)fd);
    }
}

/* The kernel writes out a whole set, however little of it is read. */
static void list_epoll_set(const struct question *question, i32_vec *fds)
{
    struct links *links = &question->finder->links;
    u64 start = now(question);
    AUTO_FREE char *text =
        file_read_text("/proc/%d/fdinfo/%d", question->tid, (i32)question->arguments[0]);
    for (const char *at = text; at && (at = strstr(at, "\ntfd:")); at++)
        vec_push(fds, (i32)strtol(at + strlen("\ntfd:"), NULL, 10));
    links_charge(links, start);
}

static struct link read_link(const struct question *question)
{
    struct links *links = &question->finder->links;
    i32_vec *fds = &question->finder->fds;
    enum descriptors form = question->facts->descriptors;
    if (form <= ONE_TO_WRITE)
        return links_of_descriptor(links, question->pid, question->tid,
                                   (i32)question->cause->object, form == ONE_TO_READ);
    fds->count = 0;
    (form == POLL_ARRAY    ? list_polled
     : form == SELECT_BITS ? list_selected
                           : list_epoll_set)(question, fds);
    bool has_more = fds->count > MOST_DESCRIPTORS;
    fds->count = MIN(fds->count, MOST_DESCRIPTORS);
    struct link link = links_of_descriptors(links, question->pid, question->tid, fds);
    return has_more ? (struct link){MEDIUM_SERVED_SOCKET, UNKNOWN_ENDING, 1} : link;
}

static void read_descriptors(struct question *question)
{
    struct clue_finder *finder = question->finder;
    const struct wait_cause *cause = question->cause;
    enum descriptors form = question->facts->descriptors;
    if (form <= ONE_TO_WRITE && !cause->has_object)
        return;
    if (finder->descriptors.count > MOST_REMEMBERED)
        table_deinit(&finder->descriptors);
    struct descriptor_memory wanted = {
        .key = {question->pid, cause->has_object ? (i32)cause->object : -question->tid}};
    struct descriptor_memory *memory = table_get(&finder->descriptors, wanted.key);
    u64 before = memory->link.identity;
    if (form != EPOLL_SET ||
        (now(question) - memory->time > SET_MEMORY && links_have_time(&finder->links))) {
        memory->link = read_link(question);
        memory->time = now(question);
    }
    question->clues.medium = MAX(question->clues.medium, memory->link.medium);
    question->clues.ending = memory->link.ending;
    question->clues.read_time = before && before == memory->link.identity ? 0 : memory->time;
}

static void read_locker(struct question *question)
{
    i32 locker = links_find_locker(&question->finder->links, question->pid, question->tid,
                                   (i32)question->cause->object);
    if (locker)
        question->clues.ending = (struct ending){ENDING_PEER, locker};
    question->clues.read_time = now(question);
}

struct wait_clues clue_finder_look(struct clue_finder *finder, i32 pid, i32 tid,
                                   const struct wait_cause *cause, const u64 *arguments)
{
    struct question question = {finder, pid, tid, cause, arguments, calls, {0}};
    if (!cause->call || cause->kind == CAUSE_PAGE_FAULT)
        return question.clues;
    while (!text_starts(cause->call->name, question.facts->name))
        question.facts++;
    question.clues.medium = question.facts->medium;
    read_timeout(&question);
    if (cause->kind == CAUSE_TIMER && question.clues.timeout_read_time) { /* or else by a signal */
        question.clues.ending = (struct ending){ENDING_INSIDE, NO_THREAD};
        question.clues.read_time = question.clues.timeout_read_time;
    } else if (cause->kind == CAUSE_JOIN)
        question.clues.ending = (struct ending){ENDING_HOLDER, (i32)arguments[2]};
    else if (cause->kind == CAUSE_FUTEX && cause->has_object)
        read_owner(&question);
    else if (cause->kind == CAUSE_FILE_LOCK && cause->has_object)
        read_locker(&question);
    else if (cause->kind == CAUSE_DESCRIPTOR && question.facts->medium == MEDIUM_DISK)
        question.clues.ending.kind = ENDING_OUTSIDE;
    else if (cause->kind == CAUSE_DESCRIPTOR)
        read_descriptors(&question);
    return question.clues;
}

void wait_clues_settle(struct wait_clues *clues, u64 end)
{
    if (clues->read_time > end) {
        clues->medium = MEDIUM_UNKNOWN;
        clues->ending = UNKNOWN_ENDING;
    }
    if (clues->timeout_read_time > end)
        clues->timeout = clues->deadline = 0;
}

static bool has_timed_out(const struct wait_clues *clues, const struct interval *interval)
{
    u64 end = interval->end + TIMER_SETTING;
    if (clues->medium == MEDIUM_TIMER)
        return true;
    if (clues->timeout && !interval->turns && !interval->is_inferred) /* it was only looked at */
        return interval->time > LOOK_ERROR && interval->time + LOOK_ERROR >= clues->timeout;
    if (clues->timeout)
        return interval->turns == 1 && interval->time + TIMER_SETTING >= clues->timeout;
    return clues->deadline && !interval->is_inferred && end >= clues->deadline;
}

/* A soft interrupt runs on the sender of a local packet, but on any thread for other work. */
struct ending wait_clues_ending(const struct wait_clues *clues, const struct interval *interval)
{
    struct ending seen = interval->ending, likely = clues->ending;
    if (seen.kind == ENDING_WOKEN)
        return seen;
    if (has_timed_out(clues, interval))
        return (struct ending){ENDING_TIMEOUT, NO_THREAD};
    if (seen.kind == ENDING_INTERRUPT)
        return ending_is_inside(likely)        ? (struct ending){ENDING_WOKEN, seen.who}
               : likely.kind == ENDING_OUTSIDE ? likely
                                               : seen;
    /* A neighbour's lock may have had another holder. */
    if (seen.kind || (interval->is_inferred && likely.kind == ENDING_HOLDER))
        return seen;
    return likely.kind ? likely : seen;
}

#include "capture/perf/event_set.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/file.h"

#define LARGEST_READING 256 /* words */

/* A holder answers the first two with a byte, the next two with figures, and the rest not at all.
 */
enum order {
    ORDER_ENABLE,
    ORDER_DISABLE,
    ORDER_READ_TIMES,
    ORDER_READ_ALL,
    ORDER_ALLOW_WAIT_STACKS,
    ORDER_FORBID_WAIT_STACKS,
};

/* It follows each of the first two orders. */
struct event_range {
    u32 first, end;
};

/* A pinned event that could not have its counter reads as nothing. */
static struct event_figures read_figures(const struct open_event *event)
{
    u64 words[LARGEST_READING];
    ssize_t count = read(event->fd, words, sizeof(words)) / (ssize_t)sizeof(u64);
    bool has_times = (event->read_format & READ_FORMAT_TIMES) && count >= 3;
    bool has_lost =
        (event->read_format & (READ_FORMAT_LOST | PERF_FORMAT_GROUP)) == READ_FORMAT_LOST;
    return (struct event_figures){.lost = has_lost && count >= 2 ? words[count - 1] : 0,
                                  .due = has_times ? words[1] : 0,
                                  .ran = has_times ? words[2] : 0,
                                  .count = has_times ? words[0] : 0,
                                  .counted_time = has_times ? words[2] : 0};
}

static u64 reference_time(const struct event_set *set, const struct open_event *event)
{
    return event->reference == NO_REFERENCE ? 0
                                            : read_figures(&set->open.items[event->reference]).ran;
}

static u64 time_due(const struct event_set *set, const struct open_event *event)
{
    u64 now = event->is_on ? reference_time(set, event) : 0;
    return event->reference_before + now - MIN(now, event->reference_start);
}

static void turn_own(struct event_set *set, struct event_range range, bool is_on)
{
    vec_each (event, &set->open) {
        if (event->duty == DUTY_SIDE_BAND || event->event < range.first ||
            event->event >= range.end)
            continue;
        event->reference_before = time_due(set, event);
        event->is_on = is_on;
        ioctl(event->fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
        event->reference_start = is_on ? reference_time(set, event) : 0;
    }
}

static void ration_own(const struct event_set *set, bool allows)
{
    vec_each (event, &set->open)
        if (event->duty == DUTY_WAIT_STACKS && event->is_on)
            ioctl(event->fd, allows ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static void add_figures(struct event_figures *total, struct event_figures part)
{
    total->lost += part.lost;
    total->ran += part.ran;
    total->due += part.due;
    total->count += part.count;
    total->counted_time += part.counted_time;
    total->unripe_time += part.unripe_time;
}

static void read_own(const struct event_set *set, bool with_lost, struct event_figures *figures)
{
    vec_each (event, &set->open) {
        if (!with_lost && !event->needs_counter && !event->period)
            continue;
        u64 due = time_due(set, event);
        struct event_figures own = read_figures(event);
        own.unripe_time = own.counted_time < event->period ? own.counted_time : 0;
        if (!event->needs_counter)
            own.ran = own.due = 0;
        else if (event->reference != NO_REFERENCE)
            own.due = due;
        else
            own.due /= event->copies;
        add_figures(&figures[event->event], own);
    }
}

/* The copy of a pipe or a socket that a holder kept would hide its end from whoever waits for it.
 */
static void close_all_others(const struct event_set *set, int link)
{
    int highest = link;
    vec_each (event, &set->open)
        highest = MAX(highest, event->fd);
    AUTO_FREE bool *is_kept = xzalloc((size_t)highest + 1, sizeof(*is_kept));
    is_kept[link] = true;
    vec_each (event, &set->open)
        is_kept[event->fd] = true;
    for (int fd = 0; fd < highest; fd++)
        if (!is_kept[fd])
            close(fd);
    closefrom(highest + 1);
}

static bool receive(int link, void *bytes, size_t size)
{
    return TEMP_FAILURE_RETRY(recv(link, bytes, size, MSG_WAITALL)) == (ssize_t)size;
}

static _Noreturn void hold(struct event_set *set, int link)
{
    close_all_others(set, link);
    for (u8 order; TEMP_FAILURE_RETRY(read(link, &order, 1)) == 1;) {
        if (order == ORDER_ENABLE || order == ORDER_DISABLE) {
            struct event_range range;
            if (receive(link, &range, sizeof(range)))
                turn_own(set, range, order == ORDER_ENABLE);
            file_write_all(link, &order, 1);
        } else if (order == ORDER_READ_TIMES || order == ORDER_READ_ALL) {
            AUTO_FREE struct event_figures *figures = xzalloc(set->events, sizeof(*figures));
            read_own(set, order == ORDER_READ_ALL, figures);
            file_write_all(link, figures, set->events * sizeof(*figures));
        } else {
            ration_own(set, order == ORDER_ALLOW_WAIT_STACKS);
        }
    }
    _exit(0);
}

static void close_own(struct event_set *set)
{
    vec_each (event, &set->open)
        close(event->fd);
    vec_deinit(&set->open);
}

int event_set_hand_over(struct event_set *set)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    pid_t pid = fork();
    if (pid == 0)
        hold(set, theirs);
    if (pid < 0)
        return errno;
    vec_push(&set->holders, (struct event_holder){pid, fd_take(&ours)});
    close_own(set);
    return 0;
}

static void give_order(const struct event_set *set, enum order order)
{
    vec_each (holder, &set->holders)
        send(holder->link, &(u8){order}, 1, MSG_NOSIGNAL);
}

static void await_holders(const struct event_set *set)
{
    vec_each (holder, &set->holders)
        receive(holder->link, &(u8){0}, 1);
}

void event_set_turn(struct event_set *set, u32 first, u32 end, bool is_on)
{
    struct event_range range = {first, end};
    u8 message[1 + sizeof(range)] = {is_on ? ORDER_ENABLE : ORDER_DISABLE};
    memcpy(message + 1, &range, sizeof(range));
    vec_each (holder, &set->holders) /* in one piece, as another thread may give orders too */
        send(holder->link, message, sizeof(message), MSG_NOSIGNAL);
    turn_own(set, range, is_on);
    await_holders(set);
}

void event_set_ration(const struct event_set *set, bool allows)
{
    give_order(set, allows ? ORDER_ALLOW_WAIT_STACKS : ORDER_FORBID_WAIT_STACKS);
    ration_own(set, allows);
}

void event_set_read(const struct event_set *set, bool with_lost, struct event_figures *figures)
{
    AUTO_FREE struct event_figures *theirs = xzalloc(set->events, sizeof(*theirs));
    give_order(set, with_lost ? ORDER_READ_ALL : ORDER_READ_TIMES);
    read_own(set, with_lost, figures);
    vec_each (holder, &set->holders) {
        bool has_answered = receive(holder->link, theirs, set->events * sizeof(*theirs));
        for (u32 event = 0; event < set->events && has_answered; event++)
            add_figures(&figures[event], theirs[event]);
    }
}

void event_set_init(struct event_set *set, u32 events)
{
    *set = (struct event_set){.events = events};
}

void event_set_deinit(struct event_set *set)
{
    vec_each (holder, &set->holders)
        close(holder->link);
    close_own(set);
    vec_each (holder, &set->holders)
        TEMP_FAILURE_RETRY(waitpid(holder->pid, NULL, 0));
    vec_deinit(&set->holders);
}

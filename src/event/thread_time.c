#include "event/thread_time.h"

#include <fcntl.h>
#include <linux/futex.h>

#include "base/text.h"

/* Newer than some build machines' headers. */
#define LOCK_PI_2 13

/* What a call's arguments say. */
enum clue {
    NO_CLUE,
    FUTEX_AND_OPERATION,
    FUTEX_AND_FLAGS, /* which come fourth */
    FILE_AND_COMMAND,
    FIRST_IS_NUMBER,
    FIRST_IS_PID,   /* if it is positive */
    FIRST_IS_COUNT, /* of descriptors: with none, the call only sleeps */
    SECOND_IS_COUNT,
};

struct waiting_call {
    const char *name;
    enum cause_kind kind;
    enum clue clue;
};

/* Any call that is not here and takes a descriptor or a path waits for that. */
static const struct waiting_call waiting_calls[] = {
    {"futex", CAUSE_FUTEX, FUTEX_AND_OPERATION},
    {"futex_wait", CAUSE_FUTEX, FUTEX_AND_FLAGS},
    {"futex_waitv", CAUSE_FUTEX, NO_CLUE},
    {"clock_nanosleep", CAUSE_TIMER, NO_CLUE},
    {"nanosleep", CAUSE_TIMER, NO_CLUE},
    {"pause", CAUSE_TIMER, NO_CLUE},
    {"restart_syscall", CAUSE_TIMER, NO_CLUE},
    {"rt_sigtimedwait", CAUSE_TIMER, NO_CLUE},
    {"wait4", CAUSE_CHILD, FIRST_IS_PID},
    {"waitid", CAUSE_CHILD, NO_CLUE},
    {"vfork", CAUSE_CHILD, NO_CLUE},
    {"clone", CAUSE_CHILD, NO_CLUE},
    {"clone3", CAUSE_CHILD, NO_CLUE},
    {"rt_sigsuspend", CAUSE_CHILD, NO_CLUE},
    {"flock", CAUSE_FILE_LOCK, FIRST_IS_NUMBER},
    {"fcntl", CAUSE_FILE_LOCK, FILE_AND_COMMAND},
    {"semop", CAUSE_SEMAPHORE, FIRST_IS_NUMBER},
    {"semtimedop", CAUSE_SEMAPHORE, FIRST_IS_NUMBER},
    {"poll", CAUSE_DESCRIPTOR, SECOND_IS_COUNT},
    {"ppoll", CAUSE_DESCRIPTOR, SECOND_IS_COUNT},
    {"select", CAUSE_DESCRIPTOR, FIRST_IS_COUNT},
    {"pselect6", CAUSE_DESCRIPTOR, FIRST_IS_COUNT},
    {"sync", CAUSE_DESCRIPTOR, NO_CLUE},
    {"msync", CAUSE_DESCRIPTOR, NO_CLUE},
    {"io_getevents", CAUSE_DESCRIPTOR, NO_CLUE},
    {"io_pgetevents", CAUSE_DESCRIPTOR, NO_CLUE},
    {"msgrcv", CAUSE_DESCRIPTOR, NO_CLUE},
    {"msgsnd", CAUSE_DESCRIPTOR, NO_CLUE},
    {"mq_timedreceive", CAUSE_DESCRIPTOR, NO_CLUE},
    {"mq_timedsend", CAUSE_DESCRIPTOR, NO_CLUE},
};

struct interval interval_clip(struct interval interval, u64 from, u64 to)
{
    u64 span = interval.end - interval.start;
    interval.start = MIN(MAX(interval.start, from), to);
    interval.end = MAX(MIN(interval.end, to), interval.start);
    interval.time = part_of(interval.time, interval.end - interval.start, span);
    return interval;
}

static struct waiting_call describe(const struct syscall *call)
{
    array_each (known, waiting_calls)
        if (text_equal(call->name, known->name))
            return *known;
    const char *types = call->arguments ? call->arguments : "";
    bool takes_path = strstr(types, ":P"); /* then a descriptor is only where that starts */
    return (struct waiting_call){
        call->name, takes_path || strstr(types, ":F") ? CAUSE_DESCRIPTOR : CAUSE_CALL,
        !takes_path && syscall_argument(call, 0, NULL) == 'F' ? FIRST_IS_NUMBER : NO_CLUE};
}

static struct futex_traits traits_of_operation(u32 operation)
{
    u32 command = operation & (u32)FUTEX_CMD_MASK;
    return (struct futex_traits){.is_shared = !(operation & FUTEX_PRIVATE_FLAG),
                                 .is_owned = command == FUTEX_LOCK_PI || command == LOCK_PI_2};
}

struct wait_cause wait_cause_of_call(const struct syscall *call, const u64 *arguments)
{
    if (!call)
        return (struct wait_cause){0};
    struct waiting_call known = describe(call);
    struct wait_cause cause = {.kind = known.kind, .call = call};
    switch (arguments ? known.clue : NO_CLUE) {
    case FUTEX_AND_OPERATION:
    case FUTEX_AND_FLAGS:
        cause.has_object = true;
        cause.object = arguments[0];
        cause.futex =
            known.clue == FUTEX_AND_OPERATION
                ? traits_of_operation((u32)arguments[1])
                : (struct futex_traits){.is_shared = !(arguments[3] & FUTEX_PRIVATE_FLAG)};
        break;
    case FILE_AND_COMMAND:
        cause.kind = (u32)arguments[1] == F_SETLKW || (u32)arguments[1] == F_OFD_SETLKW
                         ? cause.kind
                         : CAUSE_DESCRIPTOR;
        __attribute__((fallthrough));
    case FIRST_IS_NUMBER:
    case FIRST_IS_PID:
        cause.has_object = (i32)arguments[0] >= (known.clue == FIRST_IS_PID);
        cause.object = cause.has_object ? (u32)arguments[0] : 0;
        break;
    case FIRST_IS_COUNT:
    case SECOND_IS_COUNT:
        cause.kind = (u32)arguments[known.clue == SECOND_IS_COUNT] ? cause.kind : CAUSE_TIMER;
        break;
    case NO_CLUE:
        break;
    }
    return cause;
}

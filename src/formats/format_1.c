#include "formats/format_1.h"

#include "base/clock.h"
#include "base/text.h"
#include "event/waiting.h"

#define IN_CALL "[blocked in "
/* Shorter waits were pooled, and stamped when their pool was emptied. */
#define LONG_WAIT (6 * MILLISECOND)

static const struct {
    const char *name;
    struct wait_label label;
} plain_labels[] = {
    {"[ran between samples]", {.state = STATE_RUNNING}},
    {"[runnable]", {.state = STATE_RUNNABLE}},
    {"[blocked: too short to catch a stack]", {.state = STATE_BLOCKED, .kind = CAUSE_TOO_SHORT}},
    {"[blocked on a page fault]", {.state = STATE_BLOCKED, .kind = CAUSE_PAGE_FAULT}},
};

/* "[blocked in futex: join, short waits]" */
static struct wait_label label_of_call(const char *text)
{
    AUTO_FREE char *name = xstrndup(text, strcspn(text, ":,]"));
    const struct syscall *call = syscall_by_name(name);
    enum cause_kind kind = strstr(text, ": join")    ? CAUSE_JOIN
                           : strstr(text, ": sleep") ? CAUSE_TIMER
                           : call                    ? wait_cause_of_call(call, NULL).kind
                                                     : CAUSE_CALL;
    return (struct wait_label){STATE_BLOCKED, kind, call, strstr(text, ", short waits"), {0}};
}

u32 format_1_wait_code(const char *label)
{
    array_each (plain, plain_labels)
        if (text_equal(label, plain->name))
            return wait_label_code(plain->label);
    return wait_label_code(text_starts(label, IN_CALL)
                               ? label_of_call(label + strlen(IN_CALL))
                               : (struct wait_label){.state = STATE_BLOCKED});
}

/* A long wait ends at its stamp. Those of a pool share one, and are laid end to end before it. */
const struct interval_list *wait_guesser_place(struct wait_guesser *guesser,
                                               const struct record *sample)
{
    u64 period = sample->sample.period;
    bool follows = sample->tid == guesser->tid && sample->time == guesser->time;
    u64 end = follows ? guesser->interval.start : sample->time, length = MIN(end, period);
    guesser->unsure_time += period != sample->sample.weight || period < LONG_WAIT ? period : 0;
    guesser->tid = sample->tid;
    guesser->time = sample->time;
    guesser->interval = (struct interval){.start = end - length,
                                          .end = end,
                                          .time = length,
                                          .cpu = sample->cpu,
                                          .ending = UNKNOWN_ENDING};
    guesser->list = (struct interval_list){.items = &guesser->interval, .count = 1};
    return &guesser->list;
}

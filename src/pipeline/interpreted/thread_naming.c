#include "pipeline/interpreted/thread_naming.h"

#include "base/clock.h"
#include "base/text.h"

#define FIRST_PAUSE (10 * MILLISECOND)
#define LONGEST_PAUSE SECOND
#define LONGEST_NAME 200

static u64 time_of(const struct record *sample)
{
    return sample->time ? sample->time : clock_now();
}

bool thread_naming_is_due(struct thread_naming *naming, const struct record *sample)
{
    u64 now = time_of(sample);
    if (now < naming->next)
        return false;
    naming->pause = MIN(MAX(2 * naming->pause, FIRST_PAUSE), LONGEST_PAUSE);
    naming->next = now + naming->pause;
    return true;
}

void thread_naming_offer(struct machine *machine, const struct record_sink *sink,
                         const struct record *sample, buffer *name)
{
    name->count = MIN(name->count, LONGEST_NAME);
    const char *text = buffer_as_text(name);
    if (*text && !text_equal(text, machine_thread(machine, sample->pid, sample->tid)->comm))
        record_sink_add(sink, &(struct record){.type = PERF_RECORD_COMM,
                                               .time = time_of(sample),
                                               .pid = sample->pid,
                                               .tid = sample->tid,
                                               .comm = text});
}

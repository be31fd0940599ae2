/*
 * `phases NAP MILLISECONDS`: naps of NAP microseconds for so long, and then as long on a CPU. It
 * prints its own progress: the time, the CPU time of its work, and the least that it has slept.
 */
#include <sys/prctl.h>
#include <unistd.h>

#include "spin.h"

#define MILLISECOND 1000000L
#define MOST_MARKS 4096
/* A nap's timer already runs while the kernel takes the thread off its CPU. */
#define MICROSECONDS_TO_FALL_ASLEEP 30

static struct {
    long time, cpu, slept;
} marks[MOST_MARKS];
static int mark_count;
static long slept, cpu_before_work; /* which may include the delays of wake-ups */

static long note_progress(void)
{
    long now = nanoseconds_on(CLOCK_MONOTONIC);
    if (mark_count == MOST_MARKS || (mark_count && now < marks[mark_count - 1].time + MILLISECOND))
        return now;
    do { /* a wait between the readings would make them disagree */
        now = nanoseconds_on(CLOCK_MONOTONIC);
        marks[mark_count].cpu =
            cpu_before_work ? nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) - cpu_before_work : 0;
        marks[mark_count].time = nanoseconds_on(CLOCK_MONOTONIC);
    } while (marks[mark_count].time - now > MILLISECOND / 20);
    marks[mark_count++].slept = slept;
    return now;
}

KEEP void nap(long microseconds, long length)
{
    for (long end = note_progress() + length; note_progress() < end;) {
        usleep(microseconds);
        slept += (microseconds - MICROSECONDS_TO_FALL_ASLEEP) * 1000;
    }
}

KEEP void work(long length)
{
    cpu_before_work = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID);
    for (long end = note_progress() + length; note_progress() < end;)
        continue;
}

int main(int count, char **words)
{
    long length = argument(count, words, 2, 1000) * MILLISECOND;
    prctl(PR_SET_TIMERSLACK, 1);
    nap(argument(count, words, 1, 2000), length);
    work(length);
    for (int i = 0; i < mark_count; i++)
        printf("%ld %ld %ld\n", marks[i].time, marks[i].cpu, marks[i].slept);
    return 0;
}

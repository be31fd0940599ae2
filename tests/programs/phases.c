/*
 * `phases NAP MILLISECONDS`: naps of NAP microseconds for so long, and then as long on a CPU. It
 * prints its own progress: the time, its CPU time, and the sleep that it has asked for.
 */
#include <sys/prctl.h>
#include <unistd.h>

#include "spin.h"

#define MILLISECOND 1000000L
#define MOST_MARKS 4096

static struct {
    long time, cpu, slept;
} marks[MOST_MARKS];
static int mark_count;
static long slept;

static long note_progress(void)
{
    long now = nanoseconds_on(CLOCK_MONOTONIC);
    if (mark_count == MOST_MARKS || (mark_count && now < marks[mark_count - 1].time + MILLISECOND))
        return now;
    do { /* a wait between the readings would make them disagree */
        now = nanoseconds_on(CLOCK_MONOTONIC);
        marks[mark_count].cpu = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID);
        marks[mark_count].time = nanoseconds_on(CLOCK_MONOTONIC);
    } while (marks[mark_count].time - now > MILLISECOND / 20);
    marks[mark_count++].slept = slept;
    return now;
}

KEEP void nap(long microseconds, long length)
{
    for (long end = note_progress() + length; note_progress() < end; slept += microseconds * 1000)
        usleep(microseconds);
}

KEEP void work(long length)
{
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

/*
 * ordinary COMMAND...: leaves the real-time class, and runs the command. It is linked statically.
 * A counter's first periods are tiny, and chrt's loader would fill a small ring with their samples
 * while a ferv of the same priority could not preempt it.
 */
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc > 1 && sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0}) == 0)
        execvp(argv[1], argv + 1);
    perror("ordinary");
    return 127;
}

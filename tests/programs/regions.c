/*
 * regions CTL ACK ROUNDS MS: a benchmark that marks its regions. In each it works for MS and sleeps
 * for half that. Between them it works in the kernel, and sleeps. Prints the nanoseconds of
 * wall time from each "enable" to its "disable", the same with their answers, and of CPU time.
 */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "spin.h"

static int commands, acks;

static void tell(const char *command)
{
    char ack[5];
    if (write(commands, command, strlen(command)) < 0 || read(acks, ack, 5) != 5 ||
        strcmp(ack, "ack\n") != 0)
        exit(1);
}

KEEP static long inside(long ms)
{
    long cpu = work_for(ms * 1000000);
    usleep(ms * 500);
    return cpu;
}

KEEP static void outside(long ms)
{
    static char bytes[1 << 20];
    int zeros = open("/dev/zero", O_RDONLY);
    long end = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) + ms * 1000000;
    while (nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) < end && read(zeros, bytes, sizeof(bytes)) > 0)
        continue;
    usleep(ms * 1000);
    close(zeros);
}

int main(int count, char **words)
{
    if (count != 5)
        return 2;
    long ms = atol(words[4]), least = 0, most = 0, cpu = 0;
    commands = open(words[1], O_WRONLY);
    acks = open(words[2], O_RDONLY);
    for (int round = atoi(words[3]); round--;) {
        outside(ms);
        most -= nanoseconds_on(CLOCK_MONOTONIC);
        tell("enable\n");
        least -= nanoseconds_on(CLOCK_MONOTONIC);
        cpu += inside(ms);
        least += nanoseconds_on(CLOCK_MONOTONIC);
        tell("disable\n");
        most += nanoseconds_on(CLOCK_MONOTONIC);
    }
    outside(ms);
    printf("%ld %ld %ld\n", least, most, cpu);
    return 0;
}

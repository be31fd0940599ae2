/* Runs a command, and prints how many page faults it and all its children took in user space. */
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **words)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .size = sizeof(attr),
                                   .config = PERF_COUNT_SW_PAGE_FAULTS,
                                   .inherit = 1,
                                   .exclude_kernel = 1,
                                   .exclude_hv = 1};
    int status, counter = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    unsigned long faults;
    if (count < 2 || counter < 0)
        return 125;
    if (fork() == 0)
        _exit(execvp(words[1], words + 1));
    if (wait(&status) < 0 || read(counter, &faults, sizeof(faults)) != sizeof(faults))
        return 125;
    printf("%lu\n", faults);
    return status != 0;
}

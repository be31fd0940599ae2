/* held MODE: time in functions whose return address is not on the stack. */
#include <setjmp.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

KEEP void spawn(void)
{
    /* NOLINTBEGIN(clang-analyzer-*fork*): the parent is to wait in vfork. */
    if (vfork() == 0) {
        nanosleep(&(struct timespec){0, 100000000}, NULL);
        _exit(0);
    }
    /* NOLINTEND(clang-analyzer-*fork*) */
    wait(NULL);
    NO_TAIL_CALL();
}

KEEP void leap(void)
{
    static jmp_buf place;
    _setjmp(place);
    if (!time_is_up)
        _longjmp(place, 1);
}

int main(int count, char **words)
{
    run_for(300);
    if (count > 1 && strcmp(words[1], "vfork") == 0)
        spawn();
    else
        leap();
    return 0;
}

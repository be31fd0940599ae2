/*
 * Like an interactive program, it handles signals and goes on. It prints each, works a little, and
 * ends with status 7 when it reads "q". On "z" it suspends just itself, as some editors do.
 */
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "spin.h"

static volatile sig_atomic_t counts[NSIG];

static void count(int number)
{
    counts[number]++;
}

static KEEP void after_signal(void)
{
    for (run_for(40); !time_is_up;)
        continue;
}

int main(int words, char **arguments)
{
    sigset_t handled, waiting;
    int said[NSIG] = {0};
    sigemptyset(&handled);
    for (int i = 1; i < words; i++) {
        sigaddset(&handled, (int)argument(words, arguments, i, 0));
        signal((int)argument(words, arguments, i, 0), count);
    }
    sigprocmask(SIG_BLOCK, &handled, &waiting);
    setlinebuf(stdout);
    printf("ready %d\n", getpid());
    for (char key = 0; key != 'q';) {
        if (ppoll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, NULL, &waiting) > 0) {
            if (read(STDIN_FILENO, &key, 1) != 1)
                return 1;
            if (key == 'z' && raise(SIGTSTP) == 0)
                puts("resumed");
        }
        for (int number = 1; number < NSIG; number++) {
            while (said[number] < counts[number]) {
                after_signal();
                printf("%s %d\n", sigabbrev_np(number), ++said[number]);
            }
        }
    }
    return 7;
}

/*
 * titles MILLISECONDS TITLE...: for each title a child writes it over its arguments and works.
 * Each '#' at its end is a digit of the milliseconds so far, so no two looks at it agree by chance.
 */
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static KEEP void work_under(char *area, size_t size, const char *title, long milliseconds)
{
    char *copy = strdup(title);
    memset(area, 0, size);
    strncpy(area, copy, size - 1);
    char *digits = strchrnul(area, '#');
    for (long turn = 0; turn < milliseconds; turn++) {
        long rest = turn;
        for (char *digit = digits; *digit; digit++, rest /= 10)
            *digit = (char)('0' + rest % 10);
        work_for(1000000);
    }
}

int main(int count, char **words)
{
    long milliseconds = argument(count, words, 1, 300);
    size_t size = (size_t)(words[count - 1] + strlen(words[count - 1]) + 1 - words[0]);
    for (int i = 2; i < count; i++) {
        if (fork() == 0) {
            work_under(words[0], size, words[i], milliseconds);
            _exit(0);
        }
    }
    while (wait(NULL) > 0)
        continue;
    work_for(milliseconds * 1000000);
    return 0;
}

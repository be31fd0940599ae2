/* library_calls MILLISECONDS: calls functions of the C library that have several names. */
#include "spin.h"

int main(int count, char **words)
{
    static void *volatile block;
    long sum = 0;
    run_for(argument(count, words, 1, 100));
    while (!time_is_up) {
        block = malloc(64);
        free(block);
        sum += strtol("7", NULL, 10);
    }
    return sum < 0;
}

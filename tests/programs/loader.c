/* loader MS WAIT_MS LIBRARY...: spins for WAIT_MS, then loads, runs and unloads each library. */
#include <dlfcn.h>
#include <stdio.h>

#include "spin.h"

int main(int count, char **words)
{
    long wait = argument(count, words, 2, 0);
    for (run_for(wait); wait && !time_is_up;)
        continue;
    for (int i = 3; i < count; i++) {
        void *library = dlopen(words[i], RTLD_NOW);
        void (*enter)(long) = library ? dlsym(library, "chain_main") : NULL;
        if (!enter)
            return 1;
        printf("%p\n", (void *)enter);
        fflush(stdout);
        enter(argument(count, words, 1, 0));
        dlclose(library);
    }
    return 0;
}

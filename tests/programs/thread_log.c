/*
 * A library to preload. For each thread that the program starts, it appends the offset of the
 * thread's function to the file that THREAD_LOG names. The program's children do not get it.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static __attribute__((constructor)) void spare_the_children(void)
{
    unsetenv("LD_PRELOAD");
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
int pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*run)(void *), void *data)
{
    __typeof__(pthread_create) *next = dlsym(RTLD_NEXT, "pthread_create");
    Dl_info module;
    FILE *log = dladdr(run, &module) ? fopen(getenv("THREAD_LOG"), "ae") : NULL;
    if (log) {
        fprintf(log, "%tx %s\n", (char *)run - (char *)module.dli_fbase, module.dli_fname);
        fclose(log);
    }
    return next(thread, attr, run, data);
}

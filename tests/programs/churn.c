/*
 * Makes records of maps or tasks as fast as a program can, and prints how long that took.
 *
 *     churn mappings COUNT    maps so many separate pages of code, and runs a few
 *     churn protect COUNT     patches and runs one piece of code, which is never both writable
 *                             and executable
 *     churn threads COUNT     starts and joins threads that do nothing
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define CODE_SIZE (256 << 10)

/* Both count down from 10,000. */
#ifdef __aarch64__
static const unsigned code[] = {0x5284e200, 0x71000400, 0x54ffffe1, 0xd65f03c0};
#else
static const unsigned char code[] = {0xb9, 0x10, 0x27, 0, 0, 0xff, 0xc9, 0x75, 0xfc, 0xc3};
#endif

static char *map(size_t size, int protection)
{
    char *pages = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) {
        perror("mmap");
        exit(1);
    }
    return pages;
}

static void write_code(char *pages)
{
    memcpy(pages, code, sizeof(code));
    __builtin___clear_cache(pages, pages + sizeof(code));
}

/* Neighbours differ in protection, or the kernel would merge them. */
static void mappings(long count)
{
    for (long i = 0; i < count; i++) {
        char *page = map((size_t)getpagesize(), PROT_READ | PROT_EXEC | (i % 2 ? 0 : PROT_WRITE));
        if (i % 64 == 0) {
            write_code(page);
            ((void (*)(void))page)();
        }
    }
}

static void protect(long count)
{
    char *pages = map(CODE_SIZE, PROT_READ);
    for (long i = 0; i < count; i++) {
        mprotect(pages, CODE_SIZE, PROT_READ | PROT_WRITE);
        write_code(pages);
        mprotect(pages, CODE_SIZE, PROT_READ | PROT_EXEC);
        ((void (*)(void))pages)();
    }
}

static void *nothing(void *argument)
{
    return argument;
}

static void threads(long count)
{
    pthread_t thread;
    for (long i = 0; i < count; i++)
        if (pthread_create(&thread, NULL, nothing, NULL) || pthread_join(thread, NULL))
            exit(1);
}

int main(int count, char **words)
{
    struct timespec start, end;
    if (count != 3)
        return 2;
    clock_gettime(CLOCK_MONOTONIC, &start);
    (*words[1] == 'm' ? mappings : *words[1] == 'p' ? protect : threads)(atol(words[2]));
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%.6f\n",
           (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9);
    return 0;
}

/*
 * jit map|memfd|reuse|dump: runs code that it writes itself, and names it as runtimes do. `reuse`
 * and `dump` run two functions at one address; `dump` also announces 200,000 others.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "spin.h"

#define SIZE 4096

#ifdef __x86_64__
/* push %rbp; mov %rsp,%rbp; 1: cmpl $0,(%rdi); je 1b; pop %rbp; ret */
static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0x83, 0x3f,
                                     0x00, 0x74, 0xfb, 0x5d, 0xc3};
#else
/* 1: ldr w1, [x0]; cbz w1, 1b; ret */
static const uint32_t code[] = {0xb9400001, 0x34ffffe1, 0xd65f03c0};
#endif

static FILE *names;
static int is_dump;

static void announce(const char *at, const char *name)
{
    static uint64_t number;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t size = 7 * sizeof(uint64_t) + strlen(name) + 1 + sizeof(code);
    uint64_t record[] = {size << 32,
                         (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec,
                         0,
                         (uintptr_t)at,
                         (uintptr_t)at,
                         sizeof(code),
                         number++};
    if (is_dump) {
        fwrite(record, sizeof(record), 1, names);
        fwrite(name, strlen(name) + 1, 1, names);
        fwrite(code, sizeof(code), 1, names);
    } else {
        fprintf(names, "%p 0x%zx %s\n", (const void *)at, sizeof(code), name);
    }
}

static void open_names(void)
{
    char path[64];
    snprintf(path, sizeof(path), is_dump ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
    if (!(names = fopen(path, "w+")))
        exit(1);
    puts(path);
    const uint32_t header[] = {0x4a695444, 1, 40, 62, 0, (uint32_t)getpid(), 0, 0, 0, 0};
    if (is_dump &&
        (!fwrite(header, sizeof(header), 1, names) ||
         mmap(NULL, SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(names), 0) == MAP_FAILED))
        exit(1);
}

KEEP void enter(char *at, const char *name, long milliseconds)
{
    announce(at, name);
    fflush(names);
    run_for(milliseconds);
    ((void (*)(volatile sig_atomic_t *))at)(&time_is_up);
    NO_TAIL_CALL();
}

int main(int count, char **words)
{
    const char *mode = count > 1 ? words[1] : "map";
    int fd = strcmp(mode, "memfd") == 0 ? memfd_create("code", 0) : -1;
    if (fd >= 0 && ftruncate(fd, SIZE) != 0)
        return 1;
    char *at = mmap(NULL, SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                    fd >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, fd, 0);
    memcpy(at, code, sizeof(code));
    __builtin___clear_cache(at, at + SIZE);
    is_dump = strcmp(mode, "dump") == 0;
    open_names();
    for (long i = 0; is_dump && i < 200000; i++)
        announce(at + SIZE + i * 16, "unused");
    int is_reused = is_dump || strcmp(mode, "reuse") == 0;
    enter(at, "first function (with spaces)", is_reused ? 600 : 200);
    if (is_reused)
        enter(at, "second", 300);
    return 0;
}

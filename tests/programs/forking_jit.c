/*
 * forking_jit MODE [CLOCK]: uses one address for two functions of its own making, and prints the
 * paths of the files that name them.
 *
 *     fork    a child runs what it has inherited, and then its own; the parent goes on meanwhile
 *     late    the same, but the child's map is written only as it ends
 *     frames  the second function has a larger frame than the first (x86-64)
 *     dump    a jitdump names them, stamped by a clock of this number; or "counter", "unflagged"
 *             for the counter without the header's flag, or "zero"
 *     silent  there is no file
 */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define SIZE 4096
#define TURN 200

#ifdef __x86_64__
/* sub $8,%rsp; 1: cmpl $0,(%rdi); je 1b; add $8,%rsp; ret */
static unsigned char code[] = {0x48, 0x83, 0xec, 8,    0x83, 0x3f, 0,
                               0x74, 0xfb, 0x48, 0x83, 0xc4, 8,    0xc3};
#else
/* 1: ldr w1, [x0]; cbz w1, 1b; ret */
static uint32_t code[] = {0xb9400001, 0x34ffffe1, 0xd65f03c0};
#endif

static FILE *names;
static const char *dump_clock;

static uint64_t stamp(void)
{
    uint64_t ticks = 0;
    if (dump_clock[0] <= '9')
        return (uint64_t)nanoseconds_on((clockid_t)strtol(dump_clock, NULL, 10));
#ifdef __x86_64__
    ticks = __builtin_ia32_rdtsc();
#else
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
#endif
    return dump_clock[0] == 'z' ? 0 : ticks;
}

static void open_names(void)
{
    char path[64];
    snprintf(path, sizeof(path), dump_clock ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
    if (!(names = fopen(path, "w+")))
        exit(1);
    dprintf(STDOUT_FILENO, "%s\n", path);
    const uint32_t header[] = {
        0x4a695444, 1, 40, 62, 0, (uint32_t)getpid(), 0, 0, dump_clock && dump_clock[0] == 'c', 0};
    if (dump_clock &&
        (!fwrite(header, sizeof(header), 1, names) ||
         mmap(NULL, SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(names), 0) == MAP_FAILED))
        exit(1);
}

static void announce(const char *at, const char *name)
{
    if (dump_clock) {
        uint64_t size = 7 * sizeof(uint64_t) + strlen(name) + 1 + sizeof(code);
        uint64_t record[] = {size << 32,    stamp(),      0,   (uintptr_t)at,
                             (uintptr_t)at, sizeof(code), size};
        fwrite(record, sizeof(record), 1, names);
        fwrite(name, strlen(name) + 1, 1, names);
        fwrite(code, sizeof(code), 1, names);
    } else {
        fprintf(names, "%p 0x%zx %s\n", (const void *)at, sizeof(code), name);
    }
    fflush(names);
}

KEEP void enter(char *at)
{
    memcpy(at, code, sizeof(code));
    __builtin___clear_cache(at, at + SIZE);
    run_for(TURN);
    ((void (*)(volatile sig_atomic_t *))at)(&time_is_up);
    NO_TAIL_CALL();
}

KEEP void in_child(char *at, int is_late)
{
    if (!is_late)
        enter(at + 64);
    open_names();
    if (!is_late)
        announce(at, "of_child");
    enter(at);
    if (is_late)
        announce(at, "of_child");
    _exit(0);
}

KEEP void first_turn(char *at)
{
    enter(at);
    NO_TAIL_CALL();
}

int main(int count, char **words)
{
    const char *mode = count > 1 ? words[1] : "fork";
    char *at =
        mmap(NULL, SIZE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    dump_clock = count > 2 ? words[2] : NULL;
    if (strcmp(mode, "silent") == 0) {
        first_turn(at);
        return 0;
    }
    open_names();
    announce(at, "first");
    announce(at + 64, "inherited");
    if (strstr("fork late", mode) && fork() == 0)
        in_child(at, mode[0] == 'l');
    first_turn(at);
#ifdef __x86_64__
    if (strcmp(mode, "frames") == 0)
        code[3] = code[12] = 40;
#endif
    announce(at + 64, "of_parent");
    announce(at, "second");
    enter(at);
    wait(NULL);
    return 0;
}

/*
 * Runs a child that makes many short calls, one x86-64 instruction at a time, and prints a line of
 * JSON for each moment: its registers, its stack's bytes, and the calls that have not returned.
 * Those come from watching each call, so they owe nothing to unwind tables. Its maps come first.
 */
#include <stdbool.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

#define MOST_CALLS 256
#define LONGEST_INSTRUCTION 15

extern char *__libc_stack_end;
static volatile unsigned sink;

KEEP static unsigned tiny(unsigned n)
{
    return n * 2654435761U >> 7;
}

KEEP static unsigned roomy(unsigned n)
{
    volatile unsigned room[40];
    for (unsigned i = 0; i < 4; i++)
        room[i * 9] = n + i;
    return room[9] + tiny(room[18]);
}

KEEP static unsigned jumper(unsigned n)
{
    return roomy(n ^ sink);
}

KEEP static unsigned nested(unsigned n)
{
    unsigned below = n % 4 ? nested(n - 1) : tiny(n);
    sink = below;
    return below + n;
}

KEEP static unsigned pointed_at(unsigned n)
{
    return tiny(n) + jumper(n);
}

KEEP static int compare(const void *left, const void *right)
{
    return (int)(tiny(*(const unsigned *)left) % 64) - (int)(tiny(*(const unsigned *)right) % 64);
}

KEEP static unsigned library(unsigned n)
{
    unsigned numbers[] = {n, n + 7, n * 3};
    char text[32];
    qsort(numbers, 3, sizeof(*numbers), compare);
    snprintf(text, sizeof(text), "%u", numbers[0]);
    return (unsigned)strlen(text);
}

/* Another can be linked in, to try other code. */
__attribute__((weak)) void work(unsigned turn)
{
    static unsigned (*volatile const steps[])(unsigned) = {pointed_at, nested, roomy, tiny};
    for (unsigned i = 0; i < 12; i++)
        sink += steps[(turn + i) % 4](i) + jumper(i) + nested(turn + i);
    sink += library(turn);
}

static void print_maps(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    for (char line[4200]; maps && fgets(line, sizeof(line), maps);)
        if (strstr(line, " r-xp "))
            fputs(line, stdout);
    puts("");
}

struct call {
    unsigned long long slot, return_address;
};

static void print_moment(const struct user_regs_struct *r, const unsigned char *stack, size_t size,
                         const struct call *calls, int depth)
{
    printf("[[%llu,%llu,%llu,%llu,%llu,%llu,%llu,%llu,%llu,%llu,%llu,%llu,%llu,%llu,%llu,%llu,%llu]"
           ",\"",
           r->rax, r->rbx, r->rcx, r->rdx, r->rsi, r->rdi, r->rbp, r->rsp, r->rip, r->r8, r->r9,
           r->r10, r->r11, r->r12, r->r13, r->r14, r->r15);
    for (size_t i = 0; i < size; i++) {
        putchar_unlocked("0123456789abcdef"[stack[i] >> 4]);
        putchar_unlocked("0123456789abcdef"[stack[i] & 15]);
    }
    printf("\",[");
    while (depth--)
        printf("%llu%s", calls[depth].return_address, depth ? "," : "");
    puts("]]");
}

/* Prints the first so many moments that lie within work(). */
static void follow(pid_t child, long moments)
{
    static union {
        unsigned char bytes[1 << 16];
        unsigned long long top;
    } stack;
    struct call calls[MOST_CALLS];
    struct user_regs_struct now, before = {0};
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/mem", child);
    FILE *memory = fopen(path, "r");
    for (int depth = 0; moments; before = now) {
        if (!memory || ptrace(PTRACE_SINGLESTEP, child, 0, 0) || waitpid(child, NULL, 0) != child ||
            ptrace(PTRACE_GETREGS, child, 0, &now))
            abort();
        size_t size = (size_t)__libc_stack_end - now.rsp;
        if (size > sizeof(stack) || depth == MOST_CALLS ||
            pread(fileno(memory), stack.bytes, size, (off_t)now.rsp) != (ssize_t)size)
            abort();
        while (depth && calls[depth - 1].slot < now.rsp)
            depth--;
        bool has_called = now.rsp == before.rsp - 8 && stack.top != now.rip &&
                          stack.top - before.rip - 1 < LONGEST_INSTRUCTION;
        if (has_called && (depth || now.rip == (size_t)work))
            calls[depth++] = (struct call){now.rsp, stack.top};
        if (depth) {
            print_moment(&now, stack.bytes, size, calls, depth);
            moments--;
        }
    }
}

int main(int argc, char **argv)
{
    work(0); /* binds the library's functions */
    pid_t child = fork();
    if (!child) {
        if (ptrace(PTRACE_TRACEME, 0, 0, 0) || raise(SIGSTOP))
            _exit(1);
        for (unsigned turn = 1;; turn++)
            work(turn);
    }
    waitpid(child, NULL, 0);
    ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_EXITKILL);
    print_maps();
    follow(child, argc > 1 ? atol(argv[1]) : 1);
    return 0;
}

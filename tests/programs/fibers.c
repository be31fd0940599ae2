/* fibers MODE [MS]: the same calls on stacks that begin as different coroutine libraries begin
 * them. */
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "spin.h"

#define STACK_SIZE (64 << 10)

static volatile unsigned long sink;

KEEP void hot(void)
{
    while (!time_is_up)
        sink++;
}

KEEP void fiber_main(void)
{
    hot();
    _exit(0);
}

/* Moves to a stack, and enters the function as if `return_address` had called it. */
void enter(void *top, void (*function)(void), unsigned long return_address);
/* Moves to a stack, and calls the function from code that has no tables. */
void trampoline(void *top, void (*function)(void));
/* The same from code that has the tables of an ordinary function. */
void described(void *top, void (*function)(void));
/* Calls the function under tables that take a word of 0 for the return address. */
void mislead(void (*function)(void));
/* Calls the function, has no tables and never returns: all as a root, but for its caller. */
void dead_end(void (*function)(void));
/* Calls the function from below untouched pages, as Haskell's code would. */
void reserve(void (*function)(void));

#define FUNCTION(name, code)                                                                       \
    __asm__(".pushsection .text\n.balign 16\n.globl " name "\n.type " name ", %function\n" name    \
            ":\n" code "\n.size " name ", . - " name "\n.popsection")

#ifdef __x86_64__
FUNCTION("enter", "mov %rdi, %rsp; push %rdx; jmp *%rsi");
FUNCTION("trampoline", "mov %rdi, %rsp; call *%rsi; ud2");
FUNCTION("described", ".cfi_startproc; mov %rdi, %rsp; call *%rsi; ud2; .cfi_endproc");
FUNCTION("mislead", ".cfi_startproc; push $0; call *%rdi; pop %rax; ret; .cfi_endproc");
FUNCTION("reserve", "sub $0x5000, %rsp; jmp reserved");
FUNCTION("reserved", "sub $8, %rsp; call *%rdi; add $8, %rsp; jmp *(%rbp)");
FUNCTION("dead_end", "and $-64, %rsp; sub $256, %rsp; call *%rdi; ud2");
#else
FUNCTION("enter", "mov sp, x0; mov x30, x2; br x1");
FUNCTION("trampoline", "mov sp, x0; blr x1; brk 0");
FUNCTION("described", ".cfi_startproc; mov sp, x0; .cfi_def_cfa_offset 16; .cfi_offset 30, -16; "
                      "blr x1; brk 0; .cfi_endproc");
FUNCTION("mislead", ".cfi_startproc; stp xzr, x30, [sp, -16]!; .cfi_def_cfa_offset 16; "
                    ".cfi_offset 30, -16; blr x0; ldp xzr, x30, [sp], 16; ret; .cfi_endproc");
FUNCTION("reserve", "stp x29, x30, [sp, -16]!; sub sp, sp, 0x5000; mov x30, 0; b reserved");
FUNCTION("reserved", "str x30, [sp, -16]!; blr x0; br x19");
FUNCTION("dead_end", "str x30, [sp, -16]!; mov x9, sp; and sp, x9, -64; blr x0; brk 0");
#endif

KEEP __attribute__((aligned(64))) void fell_off(void)
{
    abort();
}

KEEP void make_context(char *stack)
{
    static ucontext_t home, fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    fiber.uc_link = &home;
    makecontext(&fiber, fiber_main, 0);
    swapcontext(&home, &fiber);
}

static char *guarded_top(void)
{
    char *stack = mmap(NULL, 2 * (size_t)STACK_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack, STACK_SIZE, PROT_READ | PROT_WRITE);
    return stack + STACK_SIZE;
}

int main(int count, char **words)
{
    static _Alignas(16) char stack[2 * STACK_SIZE];
    char local[STACK_SIZE], *top = stack + STACK_SIZE;
    const char *mode = count > 1 ? words[1] : "";
    memset(local, 0, sizeof(local));
    run_for(argument(count, words, 2, 100));
    if (strcmp(mode, "makecontext") == 0)
        make_context(stack);
    else if (strcmp(mode, "local") == 0)
        make_context(local);
    else if (strcmp(mode, "zero") == 0)
        enter(top, fiber_main, 0);
    else if (strcmp(mode, "sentinel") == 0)
        enter(top, fiber_main, 0xdeaddeaddeaddead);
    else if (strcmp(mode, "guard") == 0)
        enter(top, fiber_main, (unsigned long)fell_off);
    else if (strcmp(mode, "trampoline") == 0)
        trampoline(top, fiber_main);
    else if (strcmp(mode, "described") == 0)
        described(guarded_top(), fiber_main);
    else if (strcmp(mode, "mislead") == 0)
        mislead(fiber_main);
    else if (strcmp(mode, "dead_end") == 0)
        dead_end(fiber_main);
    else if (strcmp(mode, "reserved") == 0)
        reserve(fiber_main);
    return 1;
}

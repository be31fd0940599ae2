/* assembly NAME [MS]: x86-64 functions that keep their frames as hand-written libraries do. */
#include <string.h>

#include "spin.h"

#ifdef __x86_64__
#define FUNCTION(name, body)                                                                       \
    void name(void *decoy);                                                                        \
    __asm__(".text; .type " #name ", @function; " #name ": " body "; .size " #name ", . - " #name)
#define WITH_TABLES(body) ".cfi_startproc; " body "; .cfi_endproc"
#define SPIN "mov $1000000, %ecx; 9: dec %ecx; jnz 9b; "

/* The tables find the old sp at sp - 8. The frame holds a spare, after another frame's address. */
FUNCTION(red_zone, WITH_TABLES("mov %rsp, %rax; .cfi_def_cfa_register rax;"
                               "sub $64, %rsp; and $-64, %rsp;"
                               "mov %rdi, (%rsp); mov %rax, 8(%rsp); mov %rax, -8(%rsp);"
                               ".cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8;" SPIN
                               "mov 8(%rsp), %rsp; .cfi_def_cfa rsp, 8; ret"));
FUNCTION(dispatch, WITH_TABLES("jmp red_zone"));

/* The old sp stays in rax across a call. */
FUNCTION(helper, WITH_TABLES(SPIN "ret"));
FUNCTION(scratch, WITH_TABLES("mov %rsp, %rax; .cfi_def_cfa_register rax;"
                              "sub $64, %rsp; and $-64, %rsp; call helper;"
                              "mov %rax, %rsp; .cfi_def_cfa_register rsp; ret"));

FUNCTION(bare_helper, SPIN "ret");
FUNCTION(bare_scratch, "mov %rsp, %rax; and $-64, %rsp; sub $64, %rsp; call bare_helper;"
                       "mov %rax, %rsp; ret");

/* No tables, and the old sp is popped from the aligned frame. */
FUNCTION(aligned, "push %rbp; mov %rsp, %rax; sub $8, %rsp; and $-64, %rsp;"
                  "mov %rax, (%rsp); mov %rsp, %rbp; sub $64, %rsp;" SPIN
                  "mov %rbp, %rsp; pop %rsp; pop %rbp; ret");

KEEP void caller(const char *name)
{
    void **return_address = (void **)__builtin_frame_address(0) + 1;
    while (!time_is_up) {
        if (strcmp(name, "red_zone") == 0)
            dispatch(return_address);
        else if (strcmp(name, "scratch") == 0)
            scratch(NULL);
        else if (strcmp(name, "bare_scratch") == 0)
            bare_scratch(NULL);
        else
            aligned(NULL);
    }
}

int main(int count, char **words)
{
    void (*volatile through_pointer)(const char *) = caller;
    run_for(argument(count, words, 2, 120));
    if (count > 1)
        through_pointer(words[1]);
    return 0;
}
#endif

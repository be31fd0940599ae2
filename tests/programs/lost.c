/*
 * lost MODE...: takes turns in code that cannot be unwound: in assembly ("asm"), made as it runs
 * ("jit"), or mapped from a file that is not ELF ("image", alone).
 */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

/* Many samples long: turns of about one would keep the samples' beat, and be shared unevenly. */
#define TURN 30000000

/* It counts down with a frame of unknown size, no frame pointer and a jump that may go anywhere. */
void untraceable(long count);
extern const char untraceable_end[];

__asm__(".pushsection .text\n.globl untraceable, untraceable_end\n.type untraceable, %function\n"
        "untraceable:\n"
#ifdef __x86_64__
        "mov %rbp, %r8; xor %ebp, %ebp; mov %rsp, %rsi; and $-64, %rsp; sub $64, %rsp\n"
        "1: dec %rdi; jnz 1b\n"
        "lea 2f(%rip), %rax; not %rax; not %rax; jmp *%rax\n"
        "2: mov %rsi, %rsp; mov %r8, %rbp; ret\n"
#else
        "mov x8, x29; mov x9, x30; mov x29, 0; mov x30, 0\n"
        "1: subs x0, x0, 1; b.ne 1b\n"
        "adr x1, 2f; br x1\n"
        "2: mov x29, x8; mov x30, x9; ret\n"
#endif
        "untraceable_end:\n.size untraceable, . - untraceable\n.popsection");

static char *map_image(const char *code, size_t size)
{
    int fd = open("bare.image", O_RDWR | O_CREAT | O_TRUNC, 0644);
    if (fd < 0 || write(fd, code, size) != (ssize_t)size)
        _exit(1);
    return mmap(NULL, size, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
}

int main(int count, char **words)
{
    size_t size = (size_t)(untraceable_end - (const char *)untraceable);
    char *copy =
        mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, (const void *)untraceable, size);
    __builtin___clear_cache(copy, copy + size);
    if (count == 2 && strcmp(words[1], "image") == 0)
        copy = map_image(copy, size);
    for (run_for(200); !time_is_up;)
        for (int i = 1; i < count; i++)
            (strcmp(words[i], "asm") ? (void (*)(long))copy : untraceable)(TURN);
    return 0;
}

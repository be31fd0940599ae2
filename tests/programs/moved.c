/*
 * moved HOW MILLISECONDS: copies its own code to other memory, at the same address, as programs do
 * to get huge pages. Link it with -no-pie, and build it with -fno-toplevel-reorder.
 *
 *     mremap    the copy is moved into place
 *     in_place  fresh memory is mapped over the code and then filled, and nothing follows
 *     memfd     the copy is a file in memory
 *     other     the memory gets other code
 */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

#define ALL (PROT_READ | PROT_WRITE | PROT_EXEC)
/* The largest page of either CPU, so that the code that moves it can stay. */
#define PAGE 65536
#define QUOTE(text) #text
#define PADDING(size) __asm__(".text; .balign " QUOTE(size) "; nop; .balign " QUOTE(size))

static volatile unsigned long sink;

PADDING(PAGE);

KEEP void hot(void)
{
    while (!time_is_up)
        sink++;
}

KEEP void b(void)
{
    hot();
    NO_TAIL_CALL();
}

KEEP void a(void)
{
    b();
    NO_TAIL_CALL();
}

PADDING(PAGE);

static int move(char *text, const char *how)
{
    int fd = strcmp(how, "memfd") == 0 ? memfd_create("text", 0) : -1;
    char *copy = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, text, PAGE);
    if (fd >= 0)
        return write(fd, copy, PAGE) != PAGE ||
               mmap(text, PAGE, PROT_READ | PROT_EXEC, MAP_SHARED | MAP_FIXED, fd, 0) != text;
    if (strcmp(how, "in_place") == 0)
        return mmap(text, PAGE, ALL, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != text ||
               usleep(2000) || !memcpy(text, copy, PAGE);
    if (strcmp(how, "other") == 0)
        memset(copy + PAGE / 2, 1, 16);
    return mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, text) != text ||
           mprotect(text, PAGE, PROT_READ | PROT_EXEC);
}

int main(int count, char **words)
{
    char *text = (char *)hot - (uintptr_t)hot % PAGE;
    if (count < 2 || move(text, words[1]))
        return 1;
    __builtin___clear_cache(text, text + PAGE);
    run_for(argument(count, words, 2, 200));
    a();
    return 0;
}

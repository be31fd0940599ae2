/* Has USDT markers of each kind, and functions to probe. It does all of them argv[1] times. */
#include <stdio.h>
#include <stdlib.h>

/* The note that SystemTap's header would make. */
#define MARKER(name, semaphore, arguments, ...)                                                    \
    __asm__ volatile("990: nop\n"                                                                  \
                     ".pushsection .note.stapsdt,\"\",\"note\"\n"                                  \
                     ".balign 4\n"                                                                 \
                     ".4byte 8, 994f-993f, 3\n"                                                    \
                     ".asciz \"stapsdt\"\n"                                                        \
                     "993: .8byte 990b - " MOVED ", marker_base - " MOVED ", " semaphore "\n"      \
                     ".asciz \"shop\", \"" name "\", \"" arguments "\"\n"                          \
                     "994: .balign 4\n"                                                            \
                     ".popsection\n" ::__VA_ARGS__)

/* How far prelink is to seem to have moved the file since the notes were made. */
#ifndef MOVED
#define MOVED "0"
#endif

__asm__(".pushsection .stapsdt.base,\"a\"\n"
        "marker_base: .byte 0\n"
        ".popsection");

__attribute__((section(".probes"), used)) volatile unsigned short watchers;
int stock = -77;

struct order {
    int number;
    const char *customer;
};

/* Weak, so that the compiler assumes nothing of it in its callers. */
__attribute__((weak)) long price(int count, const char *item, const struct order *order)
{
    long total = count * 10L + *item; /* the first line */
    MARKER("priced", "0", "-8@%0", "r"(total));
    return total + order->number; /* the last line */
}

__attribute__((weak)) void sell(int turn)
{
    volatile short slot = -3;
    MARKER("sale", "0", "-4@%0 8@%1 -2@%2 -4@%3 1@%4", "r"(-turn), "r"(1UL << 40), "m"(slot),
           "n"(-5), "r"((unsigned char)200));
    MARKER("named", "0", "8@%0", "r"("Ada"));
    MARKER("twice", "0", "-4@%0", "r"(1));
    MARKER("twice", "0", "-4@%0", "n"(2));
    if (watchers)
        MARKER("guarded", "watchers - " MOVED, "");
#ifdef __x86_64__
    MARKER("odd", "0", "-4@stock(%%rip) 8@(%%rax,%%rbx,8) -4@%0", "r"(9));
#endif
}

int main(int count, char **words)
{
    long sum = 0;
    for (int turn = 1; count > 1 && turn <= atoi(words[1]); turn++) {
        sell(turn);
        sum += price(-turn, "tea", &(struct order){7, "Ada"});
    }
    if (count > 2) { /* once more for each line of its input */
        puts("ready");
        fflush(stdout);
        while (getchar() == '\n')
            sell(1);
    }
    return sum < 0;
}

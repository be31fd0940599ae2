/* A program with no C library, whose entry `begin` is C or, with IN_ASSEMBLY, has no tables. */
static volatile unsigned long sink;

__attribute__((noinline)) void hot(void)
{
    while (sink < 100000000)
        sink++;
}

__attribute__((noinline)) void work(void)
{
    hot();
    sink = 0;
}

#ifdef __x86_64__
#define CALL "call"
#define EXIT "xor %edi, %edi; mov $231, %eax; syscall"
#else
#define CALL "bl"
#define EXIT "mov x0, 0; mov x8, 94; svc 0"
#endif

#ifdef IN_ASSEMBLY
__asm__(".pushsection .text\n.globl begin\nbegin: " CALL " work; " EXIT "\n.popsection");
#else
void begin(void)
{
    work();
    __asm__(EXIT);
}
#endif

/*
 * turncoat MODE: x86-64 JIT code that keeps a frame pointer for long enough to be trusted, and then
 * does not. With `caller`, a frameless function calls hot(). With a number, a frameless leaf takes
 * that much stack. Either has two JIT callers above it.
 */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "spin.h"

#define FRAMED_FUNCTIONS 40
#define ROOM 64

typedef void function(void);

static unsigned char *code;

KEEP void warm(void)
{
    for (volatile int i = 0; i < 20000; i++)
        continue;
}

KEEP void hot(void)
{
    for (volatile int i = 0; i < 30000; i++)
        continue;
}

#define PUT(text) (code = mempcpy(code, text, sizeof(text) - 1))
#define PUT_VALUE(type, value) (code = mempcpy(code, &(type){value}, sizeof(type)))

static function *caller_of(function *callee, int has_frame)
{
    function *start = (function *)(code += ROOM);
    (void)(has_frame ? PUT("\x55\x48\x89\xe5") : PUT("\x48\x83\xec\x08")); /* push, mov; or sub */
    PUT("\x48\xb8");                                                       /* mov rax */
    PUT_VALUE(uintptr_t, (uintptr_t)callee);
    PUT("\xff\xd0"); /* call rax */
    (void)(has_frame ? PUT("\x5d\xc3") : PUT("\x48\x83\xc4\x08\xc3"));
    return start;
}

static function *leaf_with(uint32_t size)
{
    function *start = (function *)(code += ROOM);
    PUT("\x48\x81\xec"); /* sub rsp */
    PUT_VALUE(uint32_t, size);
    PUT("\xb9\x00\x00\x01\x00\xff\xc9\x75\xfc"); /* a loop */
    PUT("\x48\x81\xc4");                         /* add rsp */
    PUT_VALUE(uint32_t, size);
    PUT("\xc3");
    return start;
}

int main(int count, char **words)
{
    code =
        mmap(NULL, 65536, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (count < 2 || code == MAP_FAILED)
        return 1;
    function *framed = warm;
    for (int i = 0; i < FRAMED_FUNCTIONS; i++)
        framed = caller_of(framed, 1);
    function *frameless = strcmp(words[1], "caller") == 0
                              ? caller_of(hot, 0)
                              : leaf_with((uint32_t)argument(count, words, 1, 0));
    function *top = caller_of(caller_of(frameless, 1), 1);
    for (run_for(200); !time_is_up;)
        framed();
    for (run_for(400); !time_is_up;)
        top();
    return 0;
}

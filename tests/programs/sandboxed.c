/*
 * sandboxed HOW: allocates 1,000,000 bytes in `before`, restricts its system calls, and allocates
 * 2,000,000 in `after`. HOW is "narrow" (only what malloc and exit need), "unseen" (the same, by
 * libc's own syscall()), "no-sockets" or "strict".
 */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LIBRARY
#include "spin.h"

#define LOAD_CALL BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))
#define GIVE(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
#define ON(call, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), GIVE(action)
#define PROGRAM(steps) (&(struct sock_fprog){sizeof(steps) / sizeof(*steps), steps})

static void *volatile last;

KEEP void before(void)
{
    last = malloc(1000000);
}

KEEP void after(size_t size)
{
    last = malloc(size);
}

int main(int count, char **words)
{
    struct sock_filter narrow[] = {LOAD_CALL, ON(mmap, ALLOW), ON(brk, ALLOW),
                                   ON(exit_group, ALLOW), GIVE(KILL_PROCESS)};
    struct sock_filter no_sockets[] = {LOAD_CALL, ON(socket, KILL_PROCESS), GIVE(ALLOW)};
    before();

    if (count < 2 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return 2;
    if (!strcmp(words[1], "strict") && prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0) {
        after(100);
        syscall(SYS_exit, 0);
    }
    long (*call)(long, ...) = syscall;
    if (!strcmp(words[1], "unseen"))
        call = dlsym(dlopen("libc.so.6", RTLD_NOW), "syscall");
    if (call(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0,
             strcmp(words[1], "no-sockets") ? PROGRAM(narrow) : PROGRAM(no_sockets)) != 0)
        return 2;
    after(2000000);
    return 0;
}

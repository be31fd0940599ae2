#include "capture/ptrace/call_mending.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/xattr.h>

#include "base/file.h"
#include "base/text.h"

/* The kernel's own codes for a call that starts again: the first of them, and that for one that
 * does so unless a handler runs first. */
#define RESTART 512
#define RESTART_UNLESS_HANDLED 514
#define SYSCALL_INSTRUCTION_SIZE 2

static const struct syscall *read_call(const struct arch *arch, i32 tid,
                                       struct register_words *words, struct thread_state *state)
{
    if (arch != &arch_x86_64 || !thread_get_words(tid, words))
        return NULL;
    thread_state_decode(arch, words, state);
    return state->is_32_bit ? NULL : syscall_by_number(arch, state->syscall);
}

void mending_restart_failed_call(const struct arch *arch, i32 tid)
{
    struct register_words words;
    struct thread_state state;
    const struct syscall *call = read_call(arch, tid, &words, &state);
    if (!call || state.result != -EINTR || text_equal(call->name, "close") ||
        text_equal(call->name, "connect"))
        return;
    words.words[arch->saved.result] = (u64)-RESTART_UNLESS_HANDLED;
    thread_set_words(tid, &words);
}

static bool is_endless_device(i32 tid, u64 fd)
{
    char path[64], target[16] = {0};
    snprintf(path, sizeof(path), "/proc/%d/fd/%u", tid, (u32)fd);
    return readlink(path, target, sizeof(target) - 1) > 0 &&
           (text_equal(target, "/dev/zero") || text_equal(target, "/dev/urandom") ||
            text_equal(target, "/dev/random"));
}

/* Of a call that only a signal cuts short, the place of its buffer, which its size follows; or -1.
 */
static int buffer_argument(const struct syscall *call, i32 tid, const u64 *arguments)
{
    const char *name = call->name;
    if (text_equal(name, "getrandom"))
        return 0;
    return text_equal(name, "write") || text_equal(name, "sendto") ||
                   (text_equal(name, "recvfrom") &&
                    (arguments[3] & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL) ||
                   (text_equal(name, "read") && is_endless_device(tid, arguments[0]))
               ? 1
               : -1;
}

static bool is_stream_of_bytes(const struct syscall *call, i32 tid, u64 fd)
{
    char path[64], protocol[32] = {0};
    snprintf(path, sizeof(path), "/proc/%d/fd/%u", tid, (u32)fd);
    return !text_equal(call->name, "recvfrom") ||
           (getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1) > 0 &&
            (text_starts(protocol, "TCP") || text_equal(protocol, "UNIX-STREAM")));
}

void mending_begin(struct mending *mending, const struct arch *arch, i32 tid)
{
    const struct saved_registers *layout = &arch->saved;
    struct thread_state state;
    const struct syscall *call = read_call(arch, tid, &mending->original, &state);
    int place = call && state.result > 0 ? buffer_argument(call, tid, state.arguments) : -1;
    if (place < 0 || (u64)state.result >= state.arguments[place + 1] ||
        !is_stream_of_bytes(call, tid, state.arguments[0]))
        return;
    struct register_words rest = mending->original;
    rest.words[layout->arguments[place]] += (u64)state.result;
    rest.words[layout->arguments[place + 1]] -= (u64)state.result;
    rest.words[layout->of_sample[arch->sample_pc]] -= SYSCALL_INSTRUCTION_SIZE;
    rest.words[layout->result] = (u64)state.syscall;
    rest.words[layout->syscall] = (u64)NO_SYSCALL;
    mending->step = thread_set_words(tid, &rest) ? MENDING_REWOUND : MENDING_NONE;
}

bool mending_advance(struct mending *mending, const struct arch *arch, i32 tid,
                     bool is_syscall_stop)
{
    struct thread_state state = {0};
    if (mending->step == MENDING_REWOUND && is_syscall_stop) {
        mending->step = MENDING_ENTERED;
        return false;
    }
    if (mending->step == MENDING_ENTERED)
        thread_state_read(arch, tid, &state);
    mending->original.words[arch->saved.result] += (u64)MAX(state.result, 0);
    thread_set_words(tid, &mending->original);
    mending->step = MENDING_NONE;
    return state.result > 0 || state.result == -EINTR || state.result <= -RESTART;
}

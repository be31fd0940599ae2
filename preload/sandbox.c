#include "sandbox.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include "link.h"
#include "reporter.h"

#define MOST_STEPS 100000
#define MOST_FORKS 64

extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));

/* From the best to the worst. */
enum fate {
    ALLOWED,
    REFUSED, /* with an error */
    FATAL,
};

/* A run of a filter for one call. Its arguments are unknown, so a test of them goes both ways. */
struct trial {
    const struct sock_fprog *filter;
    u32 call;
    size_t steps;
};

struct accumulator {
    bool is_known;
    u32 value;
};

static enum fate fate_of_action(u32 action)
{
    action &= SECCOMP_RET_ACTION_FULL;
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ? ALLOWED
           : action == SECCOMP_RET_ERRNO                            ? REFUSED
                                                                    : FATAL;
}

static struct accumulator load(const struct trial *trial, const struct sock_filter *step)
{
    u32 machine = __ehdr_start.e_machine | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE;
    bool is_call = step->k == offsetof(struct seccomp_data, nr);
    return (struct accumulator){step->code == (BPF_LD | BPF_W | BPF_ABS) &&
                                    (is_call || step->k == offsetof(struct seccomp_data, arch)),
                                is_call ? trial->call : machine};
}

static bool holds(const struct sock_filter *test, u32 value)
{
    switch (BPF_OP(test->code)) {
    case BPF_JEQ:
        return value == test->k;
    case BPF_JGT:
        return value > test->k;
    case BPF_JGE:
        return value >= test->k;
    default:
        return value & test->k;
    }
}

/* The worst that can happen from `at` on. */
static enum fate run(struct trial *trial, size_t at, struct accumulator accumulator, int forks)
{
    enum fate worst = ALLOWED;
    for (; at < trial->filter->len && trial->steps++ < MOST_STEPS && forks < MOST_FORKS; at++) {
        const struct sock_filter *step = &trial->filter->filter[at];
        if (BPF_CLASS(step->code) == BPF_RET)
            return BPF_RVAL(step->code) == BPF_K ? MAX(worst, fate_of_action(step->k)) : FATAL;
        if (BPF_CLASS(step->code) != BPF_JMP) {
            accumulator = load(trial, step);
        } else if (BPF_OP(step->code) == BPF_JA) {
            at += step->k;
        } else if (accumulator.is_known && BPF_SRC(step->code) == BPF_K) {
            at += holds(step, accumulator.value) ? step->jt : step->jf;
        } else {
            enum fate other = run(trial, at + 1 + step->jt, accumulator, forks + 1);
            worst = MAX(worst, other);
            at += step->jf;
        }
    }
    return FATAL;
}

static enum fate worst_fate(const struct sock_fprog *filter, const u32 *calls, size_t count)
{
    enum fate worst = ALLOWED;
    for (size_t i = 0; i < count; i++) {
        enum fate fate = run(&(struct trial){filter, calls[i], 0}, 0, (struct accumulator){0}, 0);
        worst = MAX(worst, fate);
    }
    return worst;
}

static bool allows_reporting(const struct sock_fprog *filter)
{
    static const u32 calls[] = {SYS_getpid,  SYS_gettid,  SYS_fstat,
                                SYS_sendmsg, SYS_recvmsg, SYS_futex};
    return worst_fate(filter, calls, ARRAY_SIZE(calls)) == ALLOWED;
}

/* And the launching of programs, in which the library starts anew. It can bear errors. */
static bool allows_connecting(const struct sock_fprog *filter)
{
    static const u32 calls[] = {SYS_socket,    SYS_connect,  SYS_setsockopt, SYS_fcntl,
                                SYS_close,     SYS_openat,   SYS_pread64,    SYS_newfstatat,
                                SYS_faccessat, SYS_getuid,   SYS_geteuid,    SYS_getgid,
                                SYS_getegid,   SYS_mprotect, SYS_fgetxattr,  SYS_madvise};
    return worst_fate(filter, calls, ARRAY_SIZE(calls)) != FATAL;
}

long sandbox_call(long number, long a, long b, long c, long d, long e)
{
    /* Libraries ask what the kernel can do with calls that must fail. */
    bool is_prctl = number == SYS_prctl && (int)a == PR_SET_SECCOMP;
    bool is_seccomp = number == SYS_seccomp;
    bool is_strict = (is_prctl && (int)b == SECCOMP_MODE_STRICT) ||
                     (is_seccomp && (int)a == SECCOMP_SET_MODE_STRICT && !(int)b);
    bool is_filter = c && ((is_prctl && (int)b == SECCOMP_MODE_FILTER) ||
                           (is_seccomp && (int)a == SECCOMP_SET_MODE_FILTER));
    if (!is_strict && !is_filter)
        return next.syscall(number, a, b, c, d, e);
    const struct sock_fprog *filter = (const struct sock_fprog *)c;
    bool stops = is_strict || !allows_reporting(filter), could_connect = link_may_connect();
    if (stops) {
        reporter_omit(OBSTACLE_SANDBOX, "");
        reporter.stage = ALONE;
    } else { /* a child connects while it can */
        reporter_tell(&(struct heap_message){.news = HEAP_LOOK, .waits = true}, NULL, 0, NULL);
        link_allow_connecting(could_connect && allows_connecting(filter));
    }
    long result = next.syscall(number, a, b, c, d, e);
    if (result < 0)
        link_allow_connecting(could_connect);
    if (result < 0 && stops) {
        reporter.stage = REPORTING;
        reporter_tell(&(struct heap_message){.news = HEAP_RESUMES}, NULL, 0, NULL);
    }
    return result;
}

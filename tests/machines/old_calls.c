#include <errno.h>
#include <linux/bpf.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "stand_in.h"

#define LAST_OLD_CAPABILITY 37 /* CAP_AUDIT_READ; CAP_PERFMON came with 5.8 */

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define UNLESS(test, value, skipped) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, skipped)
#define FAIL(cause) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (cause))

/*
 * Calls are numbered as they are added, and rseq was the last of 4.18 (syscall_64.tbl). The filter
 * holds for the C library's own use of them, and for the programs that ferv starts.
 */
void remove_newer_calls(int release)
{
    struct sock_filter code[] = {
        LOAD(nr),
        UNLESS(BPF_JGT, SYS_rseq, 1),
        FAIL(ENOSYS),
        UNLESS(BPF_JEQ, SYS_prctl, 5),
        LOAD(args[0]),
        UNLESS(BPF_JEQ, PR_CAPBSET_READ, 3),
        LOAD(args[1]),
        UNLESS(BPF_JGT, LAST_OLD_CAPABILITY, 1),
        FAIL(EINVAL), /* cap_task_prctl() in security/commoncap.c */
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {COUNT_OF(code), code};
    if (release <= LINUX(4, 18) && (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
                                    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0))
        give_up("this kernel takes no seccomp filter");
}

/* find_and_alloc_map() and check_helper_call() in kernel/bpf/. Both kinds are numbered as added. */
bool is_newer_bpf(int command, const void *request)
{
    const union bpf_attr *attr = request;
    if (machine.release > LINUX(4, 18))
        return false;
    for (size_t i = 0; command == BPF_PROG_LOAD && i < attr->insn_cnt; i++) {
        const struct bpf_insn *instruction = (const struct bpf_insn *)(uintptr_t)attr->insns + i;
        if (instruction->code == (BPF_JMP | BPF_CALL) && !instruction->src_reg &&
            instruction->imm > BPF_FUNC_get_current_cgroup_id)
            return true;
    }
    return command == BPF_MAP_CREATE && attr->map_type > BPF_MAP_TYPE_SOCKHASH;
}

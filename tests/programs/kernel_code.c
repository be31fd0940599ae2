/* Spends time in a BPF socket filter, and in the driver behind the device argv[1]. */
#include <fcntl.h>
#include <linux/bpf.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STEPS 2000
#define POLLED 16

static int load_filter(void)
{
    static struct bpf_insn code[STEPS];
    for (int i = 0; i < STEPS - 1; i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = i + 1};
    code[STEPS - 1].code = BPF_JMP | BPF_EXIT;
    static union bpf_attr attr = {
        .prog_type = BPF_PROG_TYPE_SOCKET_FILTER, .insn_cnt = STEPS, .prog_name = "filter"};
    attr.insns = (unsigned long)code;
    attr.license = (unsigned long)"MIT";
    return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
}

int main(int count, char **words)
{
    int pair[2], filter = load_filter(), device = count > 1 ? open(words[1], O_WRONLY) : -1;
    char byte = 0;
    if (device < 0 || socketpair(AF_UNIX, SOCK_DGRAM, 0, pair) != 0 ||
        setsockopt(pair[1], SOL_SOCKET, SO_ATTACH_BPF, &filter, sizeof(filter)) != 0) {
        perror("kernel_code");
        return 1;
    }
    struct pollfd polled[POLLED];
    for (int i = 0; i < POLLED; i++)
        polled[i] = (struct pollfd){device, POLLIN, 0};
    for (int i = 0; i < 2000; i++)
        if (write(pair[0], &byte, 1) != 1 || read(pair[1], &byte, 1) != 1 ||
            poll(polled, POLLED, 0) < 0)
            return 1;
    return 0;
}

#include "capture/process/thread_state.h"

#include <elf.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "base/file.h"

static unsigned sample_number_of(const struct arch *arch, u8 dwarf_number)
{
    unsigned number = 0;
    while (arch->sample_to_dwarf[number] != dwarf_number)
        number++;
    return number;
}

u64 thread_state_sp(const struct arch *arch, const struct thread_state *state)
{
    return state->registers[sample_number_of(arch, arch->sp)];
}

/* vfork keeps its return address in one of them. */
static void add_argument_registers(const struct arch *arch, struct thread_state *state)
{
    for (u64 left = arch->sample_mask; left; left &= left - 1) {
        int number = __builtin_ctzll(left);
        for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++) {
            if (arch->saved.of_sample[number] == arch->saved.arguments[i]) {
                state->registers[number] = state->arguments[i];
                state->mask |= BIT(number);
            }
        }
    }
}

/* "running", or "NUMBER ARGUMENT... SP PC", or "-1 SP PC" outside a call. */
enum thread_activity thread_state_peek(const struct arch *arch, i32 tid, struct thread_state *state)
{
    char path[64], text[256] = {0}, *at = text;
    snprintf(path, sizeof(path), "/proc/%d/task/%d/syscall", tid, tid);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0 || !arch)
        return THREAD_UNKNOWN;
    if (*text == 'r')
        return THREAD_RUNNING;
    *state = (struct thread_state){.syscall = strtol(at, &at, 10)};
    for (size_t i = 0; i < SYSCALL_ARGUMENTS && state->syscall >= 0; i++)
        state->arguments[i] = strtoull(at, &at, 16);
    unsigned sp = sample_number_of(arch, arch->sp);
    state->registers[sp] = strtoull(at, &at, 16);
    state->registers[arch->sample_pc] = strtoull(at, &at, 16);
    state->mask = state->registers[sp] ? BIT(sp) | BIT(arch->sample_pc) : 0;
    if (state->mask && state->syscall >= 0)
        add_argument_registers(arch, state);
    return THREAD_BLOCKED;
}

void thread_state_decode(const struct arch *arch, const struct register_words *saved,
                         struct thread_state *state)
{
    const struct saved_registers *layout = &arch->saved;
    const u64 *words = saved->words;
    if (saved->count <= layout->mode) { /* 32-bit code has a smaller set */
        *state = (struct thread_state){.syscall = SYSCALL_OF_32_BIT_CODE, .is_32_bit = true};
        return;
    }
    *state = (struct thread_state){.mask = arch->sample_mask,
                                   .syscall = (i32)words[layout->syscall],
                                   .result = (i64)words[layout->result],
                                   .is_32_bit = (words[layout->mode] & MODE_BIT) ==
                                                layout->mode_of_32_bit_code};
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        state->arguments[i] = words[layout->arguments[i]];
    for (u64 left = state->mask; left; left &= left - 1)
        state->registers[__builtin_ctzll(left)] = words[layout->of_sample[__builtin_ctzll(left)]];
}

struct record_look thread_state_as_look(const struct arch *arch, const struct thread_state *state,
                                        const struct sample *stack)
{
    struct record_look look = {
        .state = STATE_BLOCKED, .stack = stack, .call = syscall_by_number(arch, state->syscall)};
    memcpy(look.arguments, state->arguments, sizeof(look.arguments));
    return look;
}

bool thread_get_words(i32 tid, struct register_words *saved)
{
    struct iovec room = {saved->words, sizeof(saved->words)};
    *saved = (struct register_words){0};
    saved->count = ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &room) == 0
                       ? room.iov_len / sizeof(u64)
                       : 0;
    return saved->count != 0;
}

bool thread_set_words(i32 tid, struct register_words *saved)
{
    return ptrace(PTRACE_SETREGSET, tid, (long)NT_PRSTATUS,
                  &(struct iovec){saved->words, saved->count * sizeof(u64)}) == 0;
}

bool thread_state_read(const struct arch *arch, i32 tid, struct thread_state *state)
{
    struct register_words saved;
    bool is_read = thread_get_words(tid, &saved);
    thread_state_decode(arch, &saved, state);
    return is_read;
}

struct thread_state thread_state_at(const struct arch *arch, u64 pc, u64 sp, u64 fp)
{
    const unsigned numbers[] = {arch->sample_pc, sample_number_of(arch, arch->sp),
                                sample_number_of(arch, arch->fp)};
    const u64 values[] = {pc & arch->pointer_mask, sp, fp};
    struct thread_state state = {.syscall = NO_SYSCALL};
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        state.mask |= BIT(numbers[i]);
        state.registers[numbers[i]] = values[i];
    }
    return state;
}

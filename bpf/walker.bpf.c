/*
 * Runs walk.h at each sample. Where that reaches a root, its frames are written in place of the
 * kernel's sample. Else the kernel writes its own, with a copy of the stack, for ferv to walk.
 */
#include "sample.h"

#include "walk.h"

LICENCE;

#define TIME_BETWEEN_MISSES 1900000 /* nanoseconds, between two that a CPU tells of */
/* A longer walk must be followed by a rest, lest a high rate leave the target no time to run. */
#define FRAMES_AT_ANY_TIME 2000
#define REST_A_FRAME 100 /* nanoseconds, which is about three times what it takes */

/* The kernel's `struct pt_regs`, as far as it is promised to stay as it is. */
#ifdef FOR_ARM64
enum {
    GLOBAL = 28,
    FP = 29,
    LINK = 30,
    SP = 31,
    PC = 32,
    MODE = 33,
    REGISTERS = 34
};
#define IS_USERS(mode) (((mode)&0xf) == 0)
#define IS_64_BIT_USERS(mode) (((mode)&0x1f) == 0)
#else
enum {
    GLOBAL = 0,
    FP = 4,
    LINK = 0,
    SP = 19,
    PC = 16,
    MODE = 17,
    REGISTERS = 21
};
#define IS_USERS(mode) ((mode)&3)
#define IS_64_BIT_USERS(mode) (((mode)&0xffff) == 0x33)
#endif

struct sample_context {
    u64 registers[REGISTERS];
    u64 period;
};

MAP(views, HASH, u32, struct process_view, 1, BPF_F_NO_PREALLOC);
MAP(blocks, HASH, struct table_key, struct table_block, 1, BPF_F_NO_PREALLOC);
MAP(rules, ARRAY, u32, struct table_rule, TABLE_RULES, 0);

static ALWAYS_INLINE bool walk_read(void *to, u32 size, u64 address)
{
    return bpf_probe_read_user(to, size, (const void *)address) == 0;
}

static ALWAYS_INLINE const struct table_block *walk_find_block(const struct table_key *key)
{
    return bpf_map_lookup_elem(&blocks, key);
}

static ALWAYS_INLINE const struct table_rule *walk_find_rule(u32 number)
{
    return bpf_map_lookup_elem(&rules, &number);
}

static ALWAYS_INLINE bool take_registers(const volatile struct sample_context *context,
                                         struct walk_state *state)
{
    if (IS_USERS(context->registers[MODE])) {
#pragma unroll
        for (int i = 0; i < REGISTERS; i++)
            state->saved[i] = context->registers[i];
    } else if (!settings.finds_user_registers ||
               bpf_probe_read_kernel(state->saved, sizeof(context->registers),
                                     (void *)bpf_task_pt_regs(bpf_get_current_task_btf()))) {
        return false;
    }
    state->pc = state->saved[PC];
    state->sp = state->saved[SP];
    state->fp = state->saved[FP];
    state->link = state->saved[LINK];
    return state->pc && IS_64_BIT_USERS(state->saved[MODE]); /* a kernel's thread has no pc */
}

static long take_step(UNUSED u32 index, struct walk_context *walk)
{
    return !walk_step(walk);
}

/* Returns false if it is too soon for so long a walk. */
static ALWAYS_INLINE bool take_steps(struct cpu_state *cpu, struct walk_context *walk)
{
    const struct kernel_walk *result = &cpu->walk.result;
    bpf_loop(FRAMES_AT_ANY_TIME, take_step, walk, 0);
    if (result->outcome != KERNEL_WALKED_TOO_DEEP)
        return true;
    u64 now = bpf_ktime_get_ns();
    if (now < cpu->next_long_walk)
        return false;
    bpf_loop(KERNEL_WALK_FRAMES - FRAMES_AT_ANY_TIME, take_step, walk, 0);
    cpu->next_long_walk = now + (u64)cpu->walk.count * REST_A_FRAME;
    return true;
}

/* Returns whether there is a result. A view that is replaced may be used for another at once. */
static ALWAYS_INLINE bool walk_process(struct cpu_state *cpu, u32 pid)
{
    struct walk_context walk = {&cpu->walk, bpf_map_lookup_elem(&views, &pid), &settings.arch};
    if (!walk.view) {
        cpu->walk.result = (struct kernel_walk){.outcome = KERNEL_MISSED_PROCESS};
        cpu->walk.global_count = 0;
        return true;
    }
    walk_begin(&walk);
    return take_steps(cpu, &walk) && (u32)walk.view->generation == cpu->walk.result.generation;
}

static ALWAYS_INLINE bool may_tell_of_miss(struct cpu_state *cpu)
{
    u64 now = bpf_ktime_get_ns();
    if (now < cpu->next_miss)
        return false;
    cpu->next_miss = now + TIME_BETWEEN_MISSES;
    return true;
}

/* A worker may be forked, and end, before ferv hears of it. */
static ALWAYS_INLINE const struct reader_setup *find_setup(struct cpu_state *cpu, u32 pid)
{
    cpu->setup_key = pid;
    const struct reader_setup *setup = bpf_map_lookup_elem(&reader_setups, &cpu->setup_key);
    if (setup || cpu->walk.result.outcome != KERNEL_MISSED_PROCESS)
        return setup;
    for (u32 i = 0; i < READER_FAMILIES; i++) {
        u64 birthmark;
        cpu->setup_key = READER_FIRST_FAMILY + i;
        if (!(setup = bpf_map_lookup_elem(&reader_setups, &cpu->setup_key)))
            break;
        if (walk_read(&birthmark, sizeof(birthmark), setup->birthmark_at) &&
            birthmark == setup->birthmark)
            return setup;
    }
    return NULL;
}

SEC("perf_event") int walk_sample(struct sample_context *context)
{
    u32 number = bpf_get_smp_processor_id(), pid = bpf_get_current_pid_tgid() >> 32;
    const u32 *event = bpf_map_lookup_elem(&sampled_event, &(u32){0});
    struct cpu_state *cpu = bpf_map_lookup_elem(&cpus, &number);
    if (!event || !cpu || !take_registers(context, &cpu->walk) || !walk_process(cpu, pid))
        return WRITE_OWN_SAMPLE;
    struct kernel_walk *result = &cpu->walk.result;
    cpu->size = walk_end(&cpu->walk);
    result->event = (u8)*event;
    result->pid = pid;
    result->period = context->period;
    if (is_miss(result) && may_tell_of_miss(cpu) &&
        write_output(context, OUTPUT_OF_MISSES, result, sizeof(*result)) == NO_ROOM)
        return DROP_OWN_SAMPLE;
    const struct reader_setup *setup = find_setup(cpu, pid);
    if (setup && setup->language) {
        cpu->sp = cpu->walk.saved[SP];
        cpu->global_register = cpu->walk.saved[GLOBAL];
        bpf_tail_call(context, &walkers, setup->language);
    }
    return write_native_walk(context, cpu);
}

#include "unwind/unwinder.h"

#include "base/text.h"
#include "binary/elf/image.h"
#include "event/chain.h"
#include "unwind/completion.h"
#include "unwind/kernel/kernel_tables.h"
#include "unwind/precise.h"
#include "unwind/tail_calls.h"
#include "unwind/walk.h"

struct unwinder {
    struct walker walker;
    u64_vec chain;
    walked_frame_vec frames;
    struct tail_calls tail_calls;
    bool restores_tail_calls;
    struct stack_history *history; /* NULL until a stack is completed */
    struct kernel_tables *kernel;  /* NULL unless the kernel walks stacks too */
};

struct unwinder *unwinder_create(const struct arch *arch)
{
    struct unwinder *unwinder = xzalloc(1, sizeof(*unwinder));
    walker_init(&unwinder->walker, arch);
    return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    if (!unwinder->walker.rules.is_borrowed) {
        walker_deinit(&unwinder->walker);
        tail_calls_deinit(&unwinder->tail_calls);
    }
    vec_deinit(&unwinder->chain);
    vec_deinit(&unwinder->frames);
    stack_history_destroy(unwinder->history);
    free(unwinder);
}

void unwinder_restore_tail_calls(struct unwinder *unwinder)
{
    unwinder->restores_tail_calls = true;
}

void unwinder_serve_kernel(struct unwinder *unwinder, struct kernel_tables *tables)
{
    unwinder->kernel = tables;
    tables->modules.rules = &unwinder->walker.rules;
}

static bool read_registers(const struct arch *arch, u64 mask, const struct sample *sample,
                           struct frame *frame)
{
    if (!arch || sample->registers_abi != PERF_SAMPLE_REGS_ABI_64 || sample->registers.swap ||
        !(mask & BIT(arch->sample_pc)))
        return false;
    *frame = (struct frame){.interrupted = true};
    for (size_t i = 0; mask; mask &= mask - 1, i++) {
        int bit = __builtin_ctzll(mask);
        if (bit == arch->sample_pc)
            frame->pc = words_at(sample->registers, i);
        else if (bit < ARCH_REGISTERS && arch->sample_to_dwarf[bit] != ARCH_NO_REGISTER)
            frame_set(frame, arch->sample_to_dwarf[bit], words_at(sample->registers, i));
    }
    return frame->known & BIT(arch->sp);
}

static bool follows_syscall(struct image *image, u64 pc)
{
    const struct arch *arch = image->file->arch;
    struct code_reader reader = elf_file_code(image->file);
    u8 code[sizeof(arch->syscall.bytes)];
    size_t size = arch ? arch->syscall.size : 0;
    return size && reader.read(reader.context, pc - size, code, size) == size &&
           memcmp(code, arch->syscall.bytes, size) == 0;
}

static bool is_leaving_program(const struct map *map, u64 pc)
{
    static const char *const calls[] = {"execve", "execveat", "fexecve", "exit", "Exit"};
    struct image *image = module_image(map->module);
    u64 address;
    if (!image || !elf_file_address_of(image->file, map_offset_of(map, pc - 1), &address) ||
        !follows_syscall(image, address + 1)) /* spares reading a large library's symbols */
        return false;
    const struct symbol *symbol = image_find_symbol(image, address);
    array_each (call, calls)
        if (symbol && text_equal(symbol->name + strspn(symbol->name, "_"), *call))
            return true;
    return false;
}

/* Inside exec and exit the kernel works for a process that has no user stack at all. */
static bool has_no_user_stack(struct process *process, const struct record *record, u64 pc)
{
    bool in_kernel = record_cpu_mode(record) == PERF_RECORD_MISC_KERNEL;
    if (!in_kernel || record->sample.kernel_walk ||
        !(process->in_exec || !record->sample.stack_size)) {
        if (process->in_exec) /* a borrower must not write */
            process->in_exec = false;
        return false;
    }
    const struct map *map = address_space_find(&process->space, pc);
    return map ? !record->sample.stack_size && is_leaving_program(map, pc) : process->in_exec;
}

static size_t room_for_frames(const struct sample *sample, size_t kernel_frames)
{
    size_t room = chain_room(sample);
    return room - MIN(room, kernel_frames);
}

static bool is_early(const struct unwinder *unwinder, const struct record *record)
{
    const struct arch *arch = unwinder->walker.rules.arch;
    return record->sample.is_early && arch && arch->has_precise_events;
}

static enum walk_end add_user_frames(struct unwinder *unwinder, u64 register_mask,
                                     struct process *process, const struct live_memory *live,
                                     const struct record *record, struct words chain)
{
    const struct sample *sample = &record->sample;
    struct walk_start start = {.space = &process->space,
                               .stack = sample->stack,
                               .stack_size = sample->stack_size,
                               .chain = chain,
                               .live = live,
                               .max_frames = room_for_frames(sample, unwinder->chain.count)};
    bool in_user = record_cpu_mode(record) == PERF_RECORD_MISC_USER;
    if (is_early(unwinder, record) && in_user)
        unwinder->chain.count = 0; /* of a system call that came after the event */
    if (is_early(unwinder, record) && record_cpu_mode(record) == PERF_RECORD_MISC_KERNEL &&
        !unwinder->chain.count) {
        /* The thread had left the kernel by the interrupt, and may have gone anywhere. */
        vec_push(&unwinder->chain, PERF_CONTEXT_KERNEL);
        vec_push(&unwinder->chain, sample->ip);
        return WALK_CUT_PRECISE;
    }
    if (!read_registers(unwinder->walker.rules.arch, register_mask, sample, &start.frame)) {
        if (in_user) {
            vec_push(&unwinder->chain, PERF_CONTEXT_USER);
            vec_push(&unwinder->chain, sample->ip);
        }
        return in_user || sample->registers_abi ? WALK_CUT_UNSUPPORTED : WALK_WHOLE;
    }
    if (has_no_user_stack(process, record, start.frame.pc))
        return WALK_WHOLE;
    vec_push(&unwinder->chain, PERF_CONTEXT_USER);
    /* In the kernel, the user's registers are those that it saved, which belong together. */
    enum walk_end end =
        sample->kernel_walk ? kernel_tables_adopt(unwinder->kernel, &unwinder->walker, &start,
                                                  process, sample->kernel_walk, &unwinder->frames)
        : is_early(unwinder, record) && in_user && !(live && live->guide)
            ? walk_precise_stack(&unwinder->walker, &start,
                                 record->misc & PERF_RECORD_MISC_EXACT_IP, &unwinder->frames)
            : walk_stack(&unwinder->walker, &start, &unwinder->frames);
    /* Each takes two words. A precise sample's leaf may not be its caller's callee any more. */
    struct tail_query tails = {&unwinder->tail_calls,
                               &unwinder->walker.rules,
                               &process->space,
                               live,
                               (start.max_frames - MIN(start.max_frames, unwinder->frames.count)) /
                                   2,
                               process->version};
    if (unwinder->restores_tail_calls && !is_early(unwinder, record))
        tail_calls_restore(&tails, &unwinder->frames);
    vec_each (frame, &unwinder->frames)
        chain_add_frame(&unwinder->chain, frame);
    return end;
}

void unwinder_apply(struct unwinder *unwinder, u64 register_mask, struct process *process,
                    const struct live_memory *live, struct record *record)
{
    struct sample *sample = &record->sample;
    size_t kept = 0;
    unwinder->chain.count = unwinder->frames.count = 0;
    for (; kept < sample->callchain.count; kept++) {
        if (words_at(sample->callchain, kept) == PERF_CONTEXT_USER)
            break;
        vec_push(&unwinder->chain, words_at(sample->callchain, kept));
    }
    struct words user = sample->callchain;
    user.count -= MIN(kept + 1, user.count);
    if (user.count)
        user.bytes += (kept + 1) * sizeof(u64);
    if (user.count && !sample->stack_size && !live)
        return; /* the recorder has unwound it, as Android's does */
    unwinder->walker.memory.lag = 0;
    sample->walk_end = add_user_frames(unwinder, register_mask, process, live, record, user);
    sample->read_lag = unwinder->walker.memory.lag;
    sample->callchain = words_of(&unwinder->chain);
    sample->frames = (struct walked_frames){unwinder->frames.items, unwinder->frames.count};
}

void unwinder_review(struct unwinder *unwinder, struct record *record)
{
    if (!record->sample.read_lag || !record->sample.frames.count)
        return;
    if (!unwinder->history)
        unwinder->history = stack_history_create();
    completion_review(unwinder->history, &unwinder->walker, record);
}

struct unwinder *unwinder_create_borrower(void)
{
    struct unwinder *borrower = xzalloc(1, sizeof(*borrower));
    borrower->walker.rules.is_borrowed = true;
    return borrower;
}

void unwinder_lend(const struct unwinder *owner, struct unwinder *borrower)
{
    struct walker *walker = &borrower->walker;
    walker->rules = owner->walker.rules;
    walker->calls = owner->walker.calls;
    borrower->tail_calls = owner->tail_calls;
    borrower->restores_tail_calls = owner->restores_tail_calls;
    walker->rules.is_borrowed = walker->calls.is_borrowed = true;
}

bool unwinder_try(struct unwinder *borrower, u64 register_mask, struct process *process,
                  const struct live_memory *live, struct record *record)
{
    struct walker *walker = &borrower->walker;
    /* Each of these may have symbols looked up. */
    if (process->in_exec || process->has_vm || !record->sample.stack_size ||
        is_early(borrower, record))
        return false;
    walker->rules.has_missed = walker->calls.has_missed = false;
    unwinder_apply(borrower, register_mask, process, live, record);
    return !walker->rules.has_missed && !walker->calls.has_missed;
}

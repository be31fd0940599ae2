#include "pipeline/live/wait_causes.h"

#include <linux/futex.h>

#include "base/text.h"

/* A join waits, on a shared futex, for the kernel to clear the other thread's id. */
static bool is_join(const struct machine *machine, const struct syscall *call, const u64 *arguments)
{
    return call && text_equal(call->name, "futex") && !(arguments[1] & FUTEX_PRIVATE_FLAG) &&
           (u32)arguments[2] > 2 && idmap_get(&machine->threads, (u32)arguments[2]);
}

/* In another pid namespace, the id is of no thread that ferv knows. glibc's locks expect 3 or less.
 */
static bool may_be_join(const struct syscall *call, const u64 *arguments)
{
    return call && text_equal(call->name, "futex") &&
           ((u32)arguments[1] & (u32)FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET && (i32)arguments[2] > 3;
}

static struct wait_cause cause_of_call(const struct machine *machine, const struct syscall *call,
                                       const u64 *arguments)
{
    struct wait_cause cause = wait_cause_of_call(call, arguments);
    cause.kind = is_join(machine, call, arguments) ? CAUSE_JOIN : cause.kind;
    cause.futex.is_shared &= !may_be_join(call, arguments);
    return cause;
}

/* The registers do not keep the call's number on every architecture, so the kernel's frames tell.
 */
static struct wait_cause read_kernel_frames(struct module *kernel, struct words chain)
{
    static const char *const entries[] = {"__x64_sys_", "__arm64_sys_", "__do_sys_", "__se_sys_"};
    /* An entry that only jumps to one of these leaves no frame. */
    static const char *const bodies[] = {"ksys_", "__sys_"};
    const struct syscall *by_body = NULL;
    struct wait_cause cause = {0};
    struct symbol symbol;
    for (size_t i = 0; kernel && i < chain.count && words_at(chain, i) != PERF_CONTEXT_USER; i++) {
        u64 address = words_at(chain, i);
        if (address >= PERF_CONTEXT_MAX || !module_symbol(kernel, address - 1, 0, &symbol))
            continue;
        array_each (entry, entries)
            if (text_starts(symbol.name, *entry) && !cause.call)
                cause.call = syscall_by_name(symbol.name + strlen(*entry));
        array_each (body, bodies)
            if (text_starts(symbol.name, *body))
                by_body = syscall_by_name(symbol.name + strlen(*body));
        if (text_equal(symbol.name, "handle_mm_fault") || text_ends(symbol.name, "exc_page_fault"))
            cause.kind = CAUSE_PAGE_FAULT;
        if (text_starts(symbol.name, "__break_lease"))
            cause.kind = CAUSE_FILE_LOCK;
    }
    cause.call = cause.call ? cause.call : by_body;
    return cause;
}

struct wait_cause wait_cause_of_sample(const struct machine *machine, const struct arch *arch,
                                       const struct sample *sample, u64 *arguments)
{
    struct wait_cause seen = read_kernel_frames(machine->kernel.module, sample->callchain);
    u64 registers = arch->sample_mask;
    for (size_t i = 0; registers && i < sample->registers.count; registers &= registers - 1, i++)
        for (size_t argument = 0; argument < SYSCALL_ARGUMENTS; argument++)
            if (arch->saved.of_sample[__builtin_ctzll(registers)] ==
                arch->saved.arguments[argument])
                arguments[argument] = words_at(sample->registers, i);
    return seen.kind ? seen : cause_of_call(machine, seen.call, arguments);
}

struct wait_cause wait_cause_of_look(const struct machine *machine, const struct record_look *look)
{
    return cause_of_call(machine, look->call, look->arguments);
}

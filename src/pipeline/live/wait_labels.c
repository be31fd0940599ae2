#include "pipeline/live/wait_labels.h"

#include <linux/futex.h>
#include <stdio.h>

#include "base/text.h"
#include "event/waiting.h"

static void read_kernel_frame(const char *name, struct wait_cause *cause)
{
    static const char *const entries[] = {"__x64_sys_", "__arm64_sys_", "__do_sys_", "__se_sys_"};
    array_each (entry, entries)
        if (text_starts(name, *entry) && !cause->call)
            cause->call = syscall_by_name(name + strlen(*entry));
    cause->is_page_fault |=
        text_equal(name, "handle_mm_fault") || text_ends(name, "exc_page_fault");
}

struct wait_cause wait_cause_of_sample(struct machine *machine, const struct arch *arch,
                                       const struct record *record, u64 registers)
{
    const struct sample *sample = &record->sample;
    struct wait_cause cause = {0};
    struct symbol symbol;
    for (size_t i = 0; machine->kernel.module && i < sample->callchain.count; i++) {
        u64 address = words_at(sample->callchain, i);
        if (address == PERF_CONTEXT_USER)
            break;
        if (address < PERF_CONTEXT_MAX &&
            module_symbol(machine->kernel.module, address - 1, 0, &symbol))
            read_kernel_frame(symbol.name, &cause);
    }
    for (size_t i = 0; registers && i < sample->registers.count; registers &= registers - 1, i++)
        for (size_t argument = 0; argument < SYSCALL_ARGUMENTS; argument++)
            if (arch->saved.of_sample[__builtin_ctzll(registers)] ==
                arch->saved.arguments[argument])
                cause.arguments[argument] = words_at(sample->registers, i);
    return cause;
}

struct wait_cause wait_cause_of_state(const struct arch *arch, const struct thread_state *state)
{
    struct wait_cause cause = {.call = syscall_by_number(arch, state->syscall)};
    memcpy(cause.arguments, state->arguments, sizeof(cause.arguments));
    return cause;
}

static bool is_call(const struct wait_cause *cause, const char *name)
{
    return cause->call && text_equal(cause->call->name, name);
}

u64 wait_cause_address(const struct wait_cause *cause)
{
    return is_call(cause, "futex") || is_call(cause, "futex_wait") ? cause->arguments[0] : 0;
}

/* A join waits, on a shared futex, for the kernel to clear the other thread's id. */
static const char *detail_of(const struct wait_labels *labels, const struct wait_cause *cause)
{
    const u64 *arguments = cause->arguments;
    if (is_call(cause, "futex") && !(arguments[1] & FUTEX_PRIVATE_FLAG) && (u32)arguments[2] > 2 &&
        idmap_get(&labels->machine->threads, (u32)arguments[2]))
        return DETAIL_JOIN;
    bool has_no_files =
        ((is_call(cause, "select") || is_call(cause, "pselect6")) && !(u32)arguments[0]) ||
        ((is_call(cause, "poll") || is_call(cause, "ppoll")) && !(u32)arguments[1]);
    return has_no_files ? DETAIL_SLEEP : "";
}

u64 wait_label_named(struct wait_labels *labels, const char *name, u64 time)
{
    size_t known = labels->names.entries.count;
    u64 address =
        WAIT_LABELS_START + (u64)strpool_id(&labels->names, name, strlen(name)) * WAIT_LABEL_SIZE;
    struct record record = {
        .type = PERF_RECORD_KSYMBOL,
        .time = time,
        .ksymbol = {address, WAIT_LABEL_SIZE, PERF_RECORD_KSYMBOL_TYPE_OOL, 0, name}};
    if (labels->names.entries.count > known)
        labels->sink.add(labels->sink.context, &record);
    return address;
}

u64 wait_label_of(struct wait_labels *labels, const struct wait_cause *cause, bool is_estimate,
                  u64 time)
{
    char name[96];
    if (cause->is_page_fault || !cause->call)
        return wait_label_named(labels, cause->is_page_fault ? LABEL_PAGE_FAULT : LABEL_BLOCKED,
                                time);
    snprintf(name, sizeof(name), LABEL_IN_CALL "%s%s%s]", cause->call->name,
             detail_of(labels, cause), is_estimate ? DETAIL_ESTIMATE : "");
    return wait_label_named(labels, name, time);
}

#include "capture/ptrace/load_watch.h"

#include <elf.h>
#include <sys/mman.h>

#include "base/text.h"

struct loader {
    bool is_starting; /* its program's libraries are being mapped */
    bool maps_code;   /* in the system call that it is in */
    u32 calls;
};

static void hold(const struct load_watch *watch, struct tracee *tracee)
{
    struct loader *loader = tracee->data;
    loader->is_starting = loader->maps_code = false;
    watch->setup.take_load(watch->setup.context, tracee->pid);
}

/* A dynamic loader maps all libraries, and only then makes what it has relocated read-only. */
static void enter_call(const struct load_watch *watch, struct tracee *tracee)
{
    struct loader *loader = tracee->data;
    struct thread_state state;
    const struct syscall *call = thread_state_read(watch->setup.arch, tracee->tid, &state)
                                     ? syscall_by_number(watch->setup.arch, state.syscall)
                                     : NULL;
    bool is_last = ++loader->calls == MOST_WATCHED_CALLS;
    if (loader->is_starting &&
        (is_last || state.is_32_bit ||
         (call && text_equal(call->name, "mprotect") && state.arguments[2] == PROT_READ)))
        hold(watch, tracee);
    else if (!loader->is_starting && call && text_equal(call->name, "mmap"))
        loader->maps_code =
            (state.arguments[2] & PROT_EXEC) && !(state.arguments[3] & MAP_ANONYMOUS);
}

static void notify(void *context, struct tracee *tracee, enum tracee_event event)
{
    const struct load_watch *watch = context;
    if (!tracee->data)
        tracee->data = xzalloc(1, sizeof(struct loader));
    struct loader *loader = tracee->data;
    if (event == TRACEE_EXECUTED)
        *loader = (struct loader){.is_starting = true};
    bool has_no_loader = event == TRACEE_EXECUTED && !proc_read_auxiliary(tracee->tid, AT_BASE);
    if (event == TRACEE_AT_SYSCALL && tracee->in_syscall)
        enter_call(watch, tracee);
    else if (has_no_loader || (event == TRACEE_AT_SYSCALL && loader->maps_code))
        hold(watch, tracee);
    enum load_interest interest = watch->setup.interest(watch->setup.context, tracee->pid);
    tracee->is_dismissed = !interest && !loader->is_starting;
    tracee->skips_syscalls = !loader->is_starting && (interest != INTEREST_LIBRARIES ||
                                                      loader->calls >= MOST_WATCHED_CALLS);
}

struct error *load_watch_start(struct load_watch *watch, const struct load_watch_setup *setup)
{
    watch->setup = *setup;
    return tracer_attach(&watch->tracer, &(struct tracer_setup){.arch = setup->arch,
                                                                .supervisor = setup->supervisor,
                                                                .stops_at_syscalls = true,
                                                                .notify = notify,
                                                                .context = watch});
}

void load_watch_deinit(struct load_watch *watch)
{
    tracer_deinit(&watch->tracer);
}

bool load_watch_has(const struct load_watch *watch, i32 tid)
{
    return idmap_get(&watch->tracer.tracees, (u32)tid);
}

bool load_watch_steps(const struct load_watch *watch, i32 tid)
{
    const struct tracee *tracee = idmap_get(&watch->tracer.tracees, (u32)tid);
    return tracee && !tracee->skips_syscalls;
}

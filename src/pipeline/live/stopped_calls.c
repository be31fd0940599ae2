#include "pipeline/live/stopped_calls.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/process/process_memory.h"
#include "capture/process/snapshot.h"

/* What is kept for each tracee. */
struct caller {
    char comm[COMM_SIZE];
    u32 number;
    bool maps_code;
    bool is_dormant; /* the command, until its exec */
};

static void read_comm(const struct tracee *tracee)
{
    AUTO_FREE char *name = file_read_text("/proc/%d/comm", tracee->tid);
    snprintf(((struct caller *)tracee->data)->comm, COMM_SIZE, "%s", name ? name : "");
}

static const char *const *stack_of(struct stopped_calls *calls, const struct tracee *tracee,
                                   const struct thread_state *state)
{
    struct record record = {.pid = tracee->pid, .tid = tracee->tid};
    struct source_sink sink = live_machine_sink(&calls->live);
    if (!idmap_get(&calls->mapped, (u32)tracee->pid))
        snapshot_process(tracee->pid, 0, false, &sink.records);
    idmap_set(&calls->mapped, (u32)tracee->pid, calls);
    source_unwind_thread(&sink, calls->setup.arch, state, &record);
    return stack_names_of(&calls->stack,
                          machine_thread(&calls->live.machine, record.pid, record.tid),
                          &(struct perf_event_attr){0}, &record);
}

static void read_paths(const struct stopped_calls *calls, struct syscall_event *event,
                       char paths[SYSCALL_PATHS][SYSCALL_PATH_SIZE])
{
    unsigned places[SYSCALL_PATHS];
    syscall_find_paths(syscall_by_number(calls->setup.arch, event->number), places);
    for (size_t i = 0; i < SYSCALL_PATHS && places[i] < SYSCALL_ARGUMENTS; i++) {
        size_t size = process_memory_read(event->tid, event->arguments[places[i]], paths[i],
                                          SYSCALL_PATH_SIZE - 1);
        paths[i][size] = '\0';
        event->paths[i] = size ? paths[i] : NULL;
    }
}

static void take_call(struct stopped_calls *calls, struct tracee *tracee)
{
    struct caller *caller = tracee->data;
    struct syscall_event event = {.step = tracee->in_syscall ? SYSCALL_ENTERED : SYSCALL_RETURNED,
                                  .time = clock_now(),
                                  .pid = tracee->pid,
                                  .tid = tracee->tid,
                                  .is_stopped = true};
    struct thread_state state;
    char paths[SYSCALL_PATHS][SYSCALL_PATH_SIZE];
    if (!thread_state_read(calls->setup.arch, tracee->tid, &state))
        return;
    if (tracee->in_syscall) {
        caller->number =
            (u64)state.syscall < SYSCALL_LIMIT ? (u32)state.syscall : SYSCALL_OF_32_BIT_CODE - 1;
        caller->maps_code = state.arguments[2] & PROT_EXEC;
    }
    const struct syscall *call =
        syscall_by_number(calls->setup.arch, event.number = caller->number);
    const char *name = call ? call->name : "";
    caller->is_dormant &= !text_equal(name, "execve");
    if (!tracee->in_syscall && caller->maps_code &&
        (text_equal(name, "mmap") || text_equal(name, "mprotect")))
        idmap_remove(&calls->mapped, (u32)tracee->pid);
    if (!tracee->in_syscall && text_equal(name, "prctl"))
        read_comm(tracee);
    if (caller->is_dormant || !calls->setup.wanted[event.number])
        return;
    memcpy(event.comm, caller->comm, COMM_SIZE);
    memcpy(event.arguments, state.arguments, sizeof(event.arguments));
    event.result = state.result;
    if (tracee->in_syscall) {
        read_paths(calls, &event, paths);
        event.stack = calls->setup.with_stacks ? stack_of(calls, tracee, &state) : NULL;
        event.time = clock_now();
    }
    calls->setup.sink.add(calls->setup.sink.context, &event);
}

static void notify(void *context, struct tracee *tracee, enum tracee_event event)
{
    struct stopped_calls *calls = context;
    if (!tracee->data) {
        struct caller caller = {.is_dormant = event == TRACEE_FOUND &&
                                              target_is_command(calls->setup.supervisor->target)};
        tracee->data = xclone(&caller, sizeof(caller));
        if (caller.is_dormant)
            tracer_interrupt(tracee);
    }
    if (event == TRACEE_AT_SYSCALL) {
        take_call(calls, tracee);
    } else if (event <= TRACEE_EXECUTED) {
        read_comm(tracee);
        idmap_remove(&calls->mapped, (u32)tracee->pid);
    }
}

struct error *stopped_calls_open(struct stopped_calls *calls,
                                 const struct stopped_calls_setup *setup)
{
    *calls = (struct stopped_calls){
        .setup = *setup, .permits = permits_read(), .search.diag = setup->diag};
    live_machine_init(&calls->live, setup->arch, &calls->search, &calls->permits);
    stack_names_init(&calls->stack, &calls->live.machine);
    return tracer_attach(&calls->tracer, &(struct tracer_setup){.arch = setup->arch,
                                                                .supervisor = setup->supervisor,
                                                                .stops_at_syscalls = true,
                                                                .notify = notify,
                                                                .context = calls});
}

void stopped_calls_close(struct stopped_calls *calls)
{
    tracer_deinit(&calls->tracer);
    stack_names_deinit(&calls->stack);
    live_machine_deinit(&calls->live);
    idmap_deinit(&calls->mapped);
}

#include "capture/heap/heap_source.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/printable.h"
#include "capture/heap/kernel_feed.h"
#include "capture/heap/launches.h"
#include "capture/heap/mappings.h"
#include "capture/heap/own_allocators.h"

#define LAST_MESSAGES_TIME (2 * SECOND)
/* Waking ferv costs a program more than the message does. So a long run of messages that wait for
 * no answer is read in batches, as long as a batch is far from filling a socket. */
#define STEADY_MESSAGES 1000
#define BATCH_TIME MILLISECOND
#define LARGE_BATCH (64 * KIB)
/* For libraries that a program loads and never calls malloc from. */
#define LOOK_INTERVAL (250 * MILLISECOND)

struct heap_source {
    struct live_source source;
    const struct supervisor *supervisor;
    const char *command;
    enum heap_obstacle obstacle; /* the command's own */
    struct heap_link link;
    struct kernel_feed feed;
    char *feed_obstacle; /* why there is none; else NULL */
    bool has_lost_records, is_stopping;
    struct programs programs;
    struct mappings mappings;
    struct launches launches;
    struct heap_outcome *outcome;
    i32_vec closed;
    u64 steady_messages; /* since one waited for an answer */
    size_t batch_size;
};

static struct program *running_program(const struct heap_source *heap, i32 pid)
{
    struct program *program = idmap_get(&heap->programs.latest, (u32)pid);
    return program && !program->has_ended ? program : NULL;
}

static struct program *greet(struct heap_source *heap, i32 pid, const struct heap_packet *packet,
                             size_t size)
{
    struct program *program = programs_begin(&heap->programs, pid, NULL);
    for (size_t at = 0; at + sizeof(struct heap_range) <= size; at += sizeof(struct heap_range))
        vec_push(&program->followed, *(const struct heap_range *)(packet->stack + at));
    if (!packet->message.ticket) /* a fork frees blocks that it has not allocated */
        program->only_thread = UINT32_MAX;
    launches_remove(&heap->launches, packet->message.ticket);
    mappings_add_note(&heap->mappings, &(struct mapping_note){packet->message, program, NO_SITE});
    program_look(program);
    return program;
}

static char *text_of(const struct heap_packet *packet, size_t size)
{
    return xasprintf("%.*s", (int)size, (const char *)packet->stack);
}

/* Returns whether the program is to have the library. */
static bool add_launch(struct heap_source *heap, i32 pid, const struct heap_packet *packet,
                       size_t size)
{
    const struct heap_message *message = &packet->message;
    struct program *program = message->size ? NULL : running_program(heap, pid);
    bool begins = message->news == HEAP_LAUNCHES;
    if (program) {
        program->is_replacing_itself = begins;
        program_count_unsampled(program, message);
    }
    if (!begins) {
        launches_remove(&heap->launches, message->ticket);
        return false;
    }
    if (program && program->sites.count)
        program_look(program);
    AUTO_FREE char *path = text_of(packet, size);
    enum heap_obstacle obstacle =
        message->obstacle || !heap->is_stopping ? message->obstacle : OBSTACLE_OUTLIVED;
    launches_add(&heap->launches, message->ticket, path, message->size ? 0 : pid, obstacle);
    return !obstacle;
}

static void add_omission(struct heap_source *heap, struct program *program,
                         const struct heap_packet *packet, size_t size)
{
    const struct heap_message *message = &packet->message;
    AUTO_FREE char *library = text_of(packet, size);
    program_look(program);
    if (message->obstacle == OBSTACLE_SANDBOX && !message->address)
        program->is_sandboxed = true; /* unless it resumes */
    else
        omissions_add(&heap->outcome->omissions, message->obstacle, program->comm,
                      message->address ? (i32)message->address : program->pid, path_base(library));
}

static void add_mapping(struct heap_source *heap, struct program *program,
                        const struct heap_packet *packet, size_t size)
{
    u32 site =
        packet->message.stands_for ? program_site_of_message(program, packet, size) : NO_SITE;
    mappings_add_note(&heap->mappings, &(struct mapping_note){packet->message, program, site});
}

static void add_to_program(struct heap_source *heap, struct program *program,
                           const struct heap_packet *packet, size_t size)
{
    switch (packet->message.news) {
    case HEAP_ALLOCATED:
        program_allocate(program, packet, size);
        break;
    case HEAP_FREED:
        program_free(program, packet->message.address);
        break;
    case HEAP_MAPPED:
    case HEAP_UNPROTECTED:
    case HEAP_REMAPPED:
        add_mapping(heap, program, packet, size);
        break;
    case HEAP_OMITS:
        add_omission(heap, program, packet, size);
        break;
    case HEAP_RESUMES:
        program->is_sandboxed = false;
        break;
    case HEAP_LAST_LOOK:
        program_count_unsampled(program, &packet->message);
        program_look(program);
        break;
    default:
        program_look(program);
    }
}

static bool add_message(void *context, i32 pid, const struct heap_packet *packet, size_t size)
{
    struct heap_source *heap = context;
    const struct heap_message *message = &packet->message;
    heap->steady_messages = message->waits ? 0 : heap->steady_messages + 1;
    heap->batch_size += sizeof(*message) + size;
    if (message->news >= HEAP_LAUNCHES)
        return add_launch(heap, pid, packet, size);
    struct program *program = running_program(heap, pid);
    if (message->news == HEAP_HELLO || (message->news == HEAP_HELLO_AGAIN && !program)) {
        greet(heap, pid, packet, size);
    } else if (program) {
        program->is_closed = false;
        add_to_program(heap, program, packet, size);
        if (message->time > MAX(program->last_look + LOOK_INTERVAL, program->watch.next_look))
            program_look(program);
    } else if (message->news == HEAP_OMITS && idmap_get(&heap->programs.latest, (u32)pid)) {
        /* from a child that has outlived it */
        add_omission(heap, idmap_get(&heap->programs.latest, (u32)pid), packet, size);
    }
    return false;
}

static void note_closed(void *context, i32 pid)
{
    struct heap_source *heap = context;
    struct program *program = running_program(heap, pid);
    if (program) {
        program->is_closed = true;
        vec_push(&heap->closed, pid);
    }
}

static bool has_interpreter(void *context, i32 pid)
{
    const struct program *program = running_program(context, pid);
    return program && program->has_interpreter;
}

static bool is_alive(i32 pid)
{
    struct proc_times times;
    return proc_read_times(pid, false, &times) && !times.has_ended;
}

/* One that has only closed its descriptors will connect again. */
static void end_closed_programs(struct heap_source *heap)
{
    size_t kept = 0;
    vec_each (pid, &heap->closed) {
        struct program *program = running_program(heap, *pid);
        if (program && program->is_closed && !program->is_replacing_itself && is_alive(*pid))
            heap->closed.items[kept++] = *pid;
        else if (program && program->is_closed)
            program_end(program);
    }
    heap->closed.count = kept;
}

static bool pump_once(struct heap_source *heap)
{
    u64 start = clock_now();
    bool has_more = heap_link_pump(
        &heap->link, &(struct heap_sink){add_message, note_closed, has_interpreter, heap});
    end_closed_programs(heap);
    heap->has_lost_records |=
        !kernel_feed_read(&heap->feed, &(struct feed_sink){mappings_add_record, &heap->mappings});
    mappings_advance(&heap->mappings, start);
    return has_more;
}

static void pump(struct live_source *source, UNUSED bool wants_all)
{
    struct heap_source *heap = (struct heap_source *)source;
    struct timespec pause = ns_to_timespec(BATCH_TIME);
    heap->batch_size = 0;
    if (pump_once(heap) && heap->steady_messages > STEADY_MESSAGES &&
        heap->batch_size < LARGE_BATCH)
        nanosleep(&pause, NULL);
}

/* A program that has been promised the library must still find it. */
static void pump_the_rest(struct heap_source *heap)
{
    heap->is_stopping = true;
    for (u64 start = clock_now(); clock_now() < start + LAST_MESSAGES_TIME;) {
        bool has_more = pump_once(heap) && clock_now() < start + LAST_MESSAGES_TIME / 2;
        if (!has_more && !launches_are_under_way(&heap->launches))
            break;
        if (!has_more)
            poll(&(struct pollfd){heap->link.ready, POLLIN, 0}, 1, 10);
    }
}

static void note_survivors(struct heap_source *heap)
{
    i32_vec pids = {0};
    mappings_list_running(&heap->mappings, &pids);
    vec_each (pid, &pids) {
        AUTO_FREE char *comm = is_alive(*pid) ? file_read_text("/proc/%d/comm", *pid) : NULL;
        if (comm)
            omissions_add(&heap->outcome->omissions, OBSTACLE_OUTLIVED, comm, *pid, "");
    }
    vec_deinit(&pids);
    /* A fork that has had nothing to say holds its parent's connection open. */
    vec_each (program, &heap->programs.all)
        if (heap->feed_obstacle && !(*program)->has_ended && !is_alive((*program)->pid))
            omissions_add(&heap->outcome->omissions, OBSTACLE_OUTLIVED, (*program)->comm, 0,
                          "a fork");
}

static void note_omissions(struct heap_source *heap)
{
    struct omissions *omissions = &heap->outcome->omissions;
    launches_finish(&heap->launches, omissions);
    vec_each (program, &heap->programs.all)
        if ((*program)->is_sandboxed)
            omissions_add(omissions, OBSTACLE_SANDBOX, (*program)->comm, (*program)->pid, "");
    own_allocators_list(&heap->programs, omissions);
    /* A shell passes on its child's fate so. */
    if (supervisor_exit_code(heap->supervisor) == 128 + SIGSYS && !heap->obstacle)
        omissions_add(omissions, OBSTACLE_KILLED, path_base(heap->command), 0, "");
}

static void write_warnings(const struct heap_source *heap)
{
    string_vec *warnings = &heap->outcome->warnings;
    omissions_describe(&heap->outcome->omissions, warnings);
    if (heap->feed_obstacle && warnings->count)
        vec_push(warnings, xasprintf("mapped-bytes lacks all that did not pass through ferv's "
                                     "library, as %s.",
                                     heap->feed_obstacle));
    if (heap->has_lost_records)
        vec_push(warnings,
                 xstrdup("some of the kernel's records of processes and mappings were "
                         "lost, so mapped-bytes and the list of what was not followed may "
                         "be incomplete."));
    if (heap->programs.untracked_bytes)
        vec_push(
            warnings,
            xasprintf("%s were in too many blocks to follow, and are missing from what is live.",
                      printable_size(heap->programs.untracked_bytes).text));
}

static u64 stop(struct live_source *source)
{
    struct heap_source *heap = (struct heap_source *)source;
    if (!heap->supervisor->start_time)
        return clock_now();
    pump_the_rest(heap);
    heap_link_close(&heap->link);
    kernel_feed_close(&heap->feed);
    mappings_advance(&heap->mappings, UINT64_MAX);
    note_omissions(heap);
    if (heap->supervisor->reason == STOP_COMMAND_ENDED)
        note_survivors(heap);
    mappings_finish(&heap->mappings, &heap->outcome->omissions);
    write_warnings(heap);
    programs_finish(&heap->programs, heap->outcome);
    return MAX(clock_now(), heap->programs.last_time);
}

static struct error *open_source(struct live_source *source, const struct source_setup *setup)
{
    struct heap_source *heap = (struct heap_source *)source;
    heap->supervisor = setup->supervisor;
    fd_close(&heap->link.inherited);
    programs_init(&heap->programs, &setup->sink, setup->arch);
    if (!setup->arch)
        return error_new("ferv cannot unwind this processor's code");
    if (kernel_feed_open(&heap->feed, setup->supervisor->child, setup->arch->sample_mask,
                         source->fd))
        return NULL;
    heap->feed_obstacle = sampler_avoids_perf(SAMPLER_AUTO)
                              ? permits_obstacle(setup->permits, PRIVILEGE_OWN_PROCESSES)
                              : xstrdup("the kernel gave no buffers for its records");
    if (heap->obstacle != OBSTACLE_STATIC)
        return NULL;
    return error_remedy(
        error_new("%s is statically linked, so no library can be preloaded to see its "
                  "allocations; nor can its mappings be seen, as %s",
                  heap->command, heap->feed_obstacle),
        "Link it dynamically.");
}

static void destroy(struct live_source *source)
{
    struct heap_source *heap = (struct heap_source *)source;
    heap_link_close(&heap->link);
    kernel_feed_close(&heap->feed);
    fd_close(&source->fd);
    launches_finish(&heap->launches, NULL);
    mappings_deinit(&heap->mappings);
    programs_deinit(&heap->programs);
    vec_deinit(&heap->closed);
    free(heap->feed_obstacle);
    free(heap);
}

struct error *heap_source_create(const char *program, struct evlist *events,
                                 struct heap_outcome *outcome, struct live_source **source)
{
    static const struct live_source_ops ops = {
        .open = open_source, .pump = pump, .stop = stop, .destroy = destroy};
    static const char *const names[] = HEAP_EVENT_NAMES;
    const struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_BPF_OUTPUT};
    AUTO_FREE char *path = path_find_program(program);
    struct heap_program command = heap_program_judge(AT_FDCWD, path);
    struct heap_source *heap = xzalloc(1, sizeof(*heap));
    heap->source = (struct live_source){&ops, epoll_create1(EPOLL_CLOEXEC)};
    heap->command = program;
    heap->obstacle = command.obstacle;
    heap->outcome = outcome;
    mappings_init(&heap->mappings, &heap->programs);
    *source = &heap->source;
    array_each (name, names)
        sampling_configure_made_up(&(struct sampling){.stacks = STACKS_UNWOUND},
                                   evlist_add(events, &attr, *name));
    if (command.exists)
        launches_add(&heap->launches, FIRST_TICKET, path, 0, command.obstacle);
    TRY(heap_link_open(&heap->link, &command));
    if (epoll_ctl(heap->source.fd, EPOLL_CTL_ADD, heap->link.ready,
                  &(struct epoll_event){.events = EPOLLIN}) != 0)
        return error_new("cannot set up the heap library: %s", strerror(errno));
    return NULL;
}

#include "capture/heap/heap_source.h"

#include "base/arena.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/module.h"
#include "capture/heap/heap_link.h"
#include "capture/process/map_watch.h"
#include "event/heap.h"
#include "event/kept_stack.h"

#define LAST_MESSAGES_TIME SECOND
/* Waking ferv costs a program more than the message does. So a long run of messages that wait for
 * no answer is read in batches, as long as a batch is far from filling a socket. */
#define STEADY_MESSAGES 1000
#define BATCH_TIME MILLISECOND
#define LARGE_BATCH (64 * KIB)

/* One process, from one exec to the next. */
struct program {
    i32 pid;
    struct heap_source *source;
    struct map_watch watch;
    VEC(struct record) records; /* its names and maps, as the machine took them */
    const char *comm;
    struct idmap named_threads;
    u32_vec sites;
    struct idmap blocks;
    bool is_closed;
};

struct site {
    struct {
        u64 chain_hash;
        const struct program *program;
        u32 tid, records; /* how many of the program's had come */
    } key;
    struct kept_stack stack;
};

struct heap_source {
    struct live_source source;
    struct source_sink sink;
    const struct arch *arch;
    struct heap_link link;
    struct heap_outcome *outcome;
    VEC(struct program *) programs;
    struct idmap running; /* by pid */
    i32_vec closed;
    TABLE(struct site) sites;
    struct live_heap heap;
    struct arena kept;
    double remainders[2]; /* of rounding, for bytes and for counts */
    u64 steady_messages;  /* since one waited for an answer */
    size_t batch_size;
};

static void keep_record(void *context, struct record *record)
{
    struct program *program = context;
    struct arena *kept = &program->source->kept;
    record_sink_add(&program->source->sink.records, record);
    const char **text = record_is_mmap(record) ? &record->mmap.path : &record->comm;
    *text = arena_strndup(kept, *text, strlen(*text));
    vec_push(&program->records, *record);
    if (record->type != PERF_RECORD_COMM)
        return;
    idmap_set(&program->named_threads, (u32)record->tid, program);
    program->comm = record->tid == program->pid ? record->comm : program->comm;
}

static void end_program(struct heap_source *heap, struct program *program)
{
    live_heap_end_process(&heap->heap, &program->blocks, clock_now());
    map_watch_deinit(&program->watch);
    idmap_deinit(&program->named_threads);
    idmap_remove(&heap->running, (u32)program->pid);
}

static struct program *program_of(struct heap_source *heap, i32 pid, bool is_new)
{
    struct program *program = idmap_get(&heap->running, (u32)pid);
    if (program && !is_new)
        return program;
    if (program)
        end_program(heap, program);
    program = xclone(&(struct program){.pid = pid, .source = heap}, sizeof(*program));
    vec_push(&heap->programs, program);
    idmap_set(&heap->running, (u32)pid, program);
    AUTO_FREE char *name = file_read_text("/proc/%d/comm", pid);
    program->comm = arena_printf(&heap->kept, "%s", name ? name : "");
    idmap_set(&program->named_threads, (u32)pid, program);
    record_sink_add(&heap->sink.records, &(struct record){.type = PERF_RECORD_COMM,
                                                          .misc = PERF_RECORD_MISC_COMM_EXEC,
                                                          .time = clock_now(),
                                                          .pid = pid,
                                                          .tid = pid,
                                                          .comm = program->comm});
    return program;
}

static void look(struct program *program)
{
    map_watch_look(&program->watch, program->pid, &(struct record_sink){keep_record, program});
}

static void unwind(struct heap_source *heap, const struct heap_packet *packet, size_t stack_size,
                   struct record *record)
{
    const struct heap_message *message = &packet->message;
    struct thread_state state = thread_state_at(heap->arch, message->pc, message->sp, message->fp);
    if (stack_size)
        source_unwind_copy(&heap->sink, heap->arch, &state, packet->stack, stack_size,
                           REACH_NOTHING, record);
    else
        source_unwind_thread(&heap->sink, heap->arch, &state, record);
}

/* A table of who calls malloc would have one row for all of C++. */
static bool is_in_allocator(const struct walked_frame *frame)
{
    static const char *const names[] = {"_Znw",         "_Zna",           "__rdl_",
                                        "__rust_alloc", "__rust_realloc", "reallocarray"};
    struct symbol symbol;
    if (!frame->module || !module_symbol(frame->module, frame->offset, 0, &symbol))
        return false;
    array_each (name, names)
        if (text_starts(symbol.name, *name))
            return true;
    return false;
}

static void keep_callers(struct kept_stack *stack, const struct sample *sample)
{
    struct walked_frames frames = sample->frames;
    for (; frames.count > 1 && is_in_allocator(frames.items); frames.count--)
        frames.items++;
    vec_push(&stack->chain, PERF_CONTEXT_USER);
    vec_each (frame, &frames) {
        vec_push(&stack->chain, frame->address);
        vec_push(&stack->frames, *frame);
    }
    if (!frames.count)
        vec_push(&stack->chain, sample->ip);
    stack->walk_end = sample->walk_end;
}

static struct site site_of(const struct program *program, const struct record *record)
{
    struct words chain = record->sample.callchain;
    return (struct site){.key = {hash_bytes(chain.bytes, chain.count * sizeof(u64)), program,
                                 (u32)record->tid, (u32)program->records.count}};
}

static u32 find_site(struct heap_source *heap, struct program *program, const struct record *record)
{
    bool is_new;
    struct site *site = table_add(&heap->sites, site_of(program, record).key, &is_new);
    if (is_new) {
        keep_callers(&site->stack, &record->sample);
        vec_push(&program->sites, table_id(&heap->sites, site));
    }
    return table_id(&heap->sites, site);
}

static void emit(struct heap_source *heap, const struct site *site, enum heap_event event,
                 u64 period)
{
    struct record record = {.event = event,
                            .time = clock_now(),
                            .pid = site->key.program->pid,
                            .tid = (i32)site->key.tid,
                            .sample.period = period};
    kept_stack_lend(&site->stack, &record);
    if (period)
        record_sink_add(&heap->sink.records, &record);
}

static u64 round_with(double *remainder, double amount)
{
    *remainder += amount >= 0 && amount < 0x1p60 ? amount : 0;
    u64 whole = (u64)*remainder;
    *remainder -= (double)whole;
    return whole;
}

static void add_allocation(struct heap_source *heap, struct program *program,
                           const struct heap_packet *packet, size_t stack_size)
{
    const struct heap_message *message = &packet->message;
    struct record record = {.pid = program->pid, .tid = (i32)message->tid};
    /* It may have ended by now, so it takes its process's name. */
    if (!idmap_get(&program->named_threads, message->tid))
        keep_record(program, &(struct record){.type = PERF_RECORD_COMM,
                                              .time = clock_now(),
                                              .pid = record.pid,
                                              .tid = record.tid,
                                              .comm = program->comm});
    unwind(heap, packet, stack_size, &record);
    if (walk_is_cut(record.sample.walk_end) &&
        !table_find(&heap->sites, site_of(program, &record).key)) {
        look(program); /* it may have loaded a library */
        unwind(heap, packet, stack_size, &record);
    }
    u32 site = find_site(heap, program, &record);
    u64 bytes = round_with(&heap->remainders[0], message->stands_for * (double)message->size);
    emit(heap, &heap->sites.items[site], HEAP_BYTES, bytes);
    emit(heap, &heap->sites.items[site], HEAP_COUNT,
         round_with(&heap->remainders[1], message->stands_for));
    if (message->is_untracked)
        heap->outcome->untracked_bytes += bytes;
    else
        live_heap_add(&heap->heap, &program->blocks, message->address, site, bytes, clock_now());
}

static void add_message(void *context, i32 pid, const struct heap_packet *packet, size_t stack_size)
{
    struct heap_source *heap = context;
    const struct heap_message *message = &packet->message;
    struct program *program = program_of(heap, pid, message->news == HEAP_HELLO);
    program->is_closed = false;
    heap->steady_messages = message->waits ? 0 : heap->steady_messages + 1;
    heap->batch_size += sizeof(*message) + stack_size;
    if (message->news == HEAP_ALLOCATED)
        add_allocation(heap, program, packet, stack_size);
    else if (message->news == HEAP_FREED)
        live_heap_remove(&heap->heap, &program->blocks, message->address, clock_now());
    else
        look(program);
}

static void note_closed(void *context, i32 pid)
{
    struct heap_source *heap = context;
    program_of(heap, pid, false)->is_closed = true;
    vec_push(&heap->closed, pid);
}

static bool pump_once(struct heap_source *heap)
{
    bool has_more =
        heap_link_pump(&heap->link, &(struct heap_sink){add_message, note_closed, heap});
    size_t kept = 0;
    vec_each (pid, &heap->closed) {
        struct program *program = idmap_get(&heap->running, (u32)*pid);
        struct proc_times times;
        if (program && program->is_closed && proc_read_times(*pid, false, &times) &&
            !times.has_ended)
            heap->closed.items[kept++] = *pid;
        else if (program && program->is_closed)
            end_program(heap, program);
    }
    heap->closed.count = kept;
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

static void emit_live(struct heap_source *heap, const struct program *program)
{
    size_t done = 0;
    vec_each (number, &program->sites) {
        const struct site *site = &heap->sites.items[*number];
        const struct live_site *live = live_heap_site(&heap->heap, *number);
        for (; (live->at_peak || live->at_exit) && done < site->key.records; done++) {
            struct record record = program->records.items[done];
            record.time = clock_now();
            record.is_repeat = true;
            record_sink_add(&heap->sink.records, &record);
        }
        emit(heap, site, HEAP_AT_PEAK, live->at_peak);
        emit(heap, site, HEAP_AT_EXIT, live->at_exit);
    }
}

static u64 stop(struct live_source *source)
{
    struct heap_source *heap = (struct heap_source *)source;
    for (u64 until = clock_now() + LAST_MESSAGES_TIME; pump_once(heap) && clock_now() < until;)
        continue;
    heap_link_close(&heap->link);
    vec_each (program, &heap->programs)
        end_program(heap, *program);
    vec_each (program, &heap->programs)
        emit_live(heap, *program);
    heap->outcome->history = heap->heap.history;
    return clock_now();
}

static struct error *open_source(struct live_source *source, const struct source_setup *setup)
{
    struct heap_source *heap = (struct heap_source *)source;
    heap->sink = setup->sink;
    heap->arch = setup->arch;
    return heap->arch ? NULL : error_new("ferv cannot unwind this processor's code");
}

static void destroy(struct live_source *source)
{
    struct heap_source *heap = (struct heap_source *)source;
    heap_link_close(&heap->link);
    vec_each (program, &heap->programs) {
        end_program(heap, *program);
        vec_deinit(&(*program)->records);
        vec_deinit(&(*program)->sites);
        free(*program);
    }
    vec_deinit(&heap->programs);
    idmap_deinit(&heap->running);
    vec_deinit(&heap->closed);
    vec_each (site, &heap->sites)
        kept_stack_deinit(&site->stack);
    table_deinit(&heap->sites);
    vec_deinit(&heap->heap.sites);
    arena_deinit(&heap->kept);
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
    struct heap_source *heap = xzalloc(1, sizeof(*heap));
    *source = &heap->source;
    array_each (name, names)
        sampling_configure_made_up(&(struct sampling){.stacks = STACKS_UNWOUND},
                                   evlist_add(events, &attr, *name));
    struct error *error = heap_link_open(&heap->link, program);
    heap->source = (struct live_source){&ops, heap->link.ready};
    heap->outcome = outcome;
    return error;
}

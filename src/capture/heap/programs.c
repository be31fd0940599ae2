#include "capture/heap/programs.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/module.h"
#include "event/chain.h"

#define BLOCK_OVERHEAD 32
/* With no sample in so many gaps' worth, there was less than that 19 times in 20. */
#define GAPS_UNSEEN 3
/* The peak is the highest of many estimates, so it gets three standard errors in place of two. */
#define PEAK_VARIANCE_FACTOR 2.25
#define UNKNOWN_CALLER_ADDRESS UINT64_C(0x7fe0000000000000)
#define UNKNOWN_CALLER "[no caller seen]"

void programs_init(struct programs *programs, const struct source_sink *sink,
                   const struct arch *arch)
{
    *programs = (struct programs){.sink = *sink, .arch = arch};
}

/* No two are equal, so that a sample can be found again by its time. */
static u64 next_time(struct programs *programs)
{
    u64 now = clock_now();
    return programs->last_time = MAX(now, programs->last_time + 1);
}

static void keep_record(void *context, struct record *record)
{
    struct program *program = context;
    record_sink_add(&program->owner->sink.records, record);
    const char **text = record_is_mmap(record) ? &record->mmap.path : &record->comm;
    *text = arena_strndup(&program->owner->kept, *text, strlen(*text));
    vec_push(&program->records, *record);
    if (record->type != PERF_RECORD_COMM)
        return;
    idmap_set(&program->named_threads, (u32)record->tid, program);
    program->comm = record->tid == program->pid ? record->comm : program->comm;
}

/* How much it may have live in blocks that were skipped, if none of them was sampled. */
static double unseen_bytes(const struct program *program)
{
    double most = GAPS_UNSEEN * program->coarseness.bytes;
    return program->unsampled < 0
               ? most
               : MIN(most, (double)program->unsampled * (double)program->coarseness.size);
}

void program_end(struct program *program)
{
    if (program->has_ended)
        return;
    program->has_ended = true;
    program->owner->sampling -= program->coarseness.count != 0;
    live_heap_end_process(&program->owner->heap, &program->blocks, clock_now());
}

static void forget_details(struct program *program)
{
    map_watch_deinit(&program->watch);
    idmap_deinit(&program->named_threads);
}

struct program *programs_begin(struct programs *programs, i32 pid, const char *comm)
{
    struct program *program = idmap_get(&programs->latest, (u32)pid);
    if (program) {
        program_end(program);
        forget_details(program);
    }
    AUTO_FREE char *name = comm ? xstrdup(comm) : file_read_text("/proc/%d/comm", pid);
    program =
        xclone(&(struct program){.pid = pid,
                                 .start_time = next_time(programs),
                                 .owner = programs,
                                 .comm = arena_printf(&programs->kept, "%s", name ? name : ""),
                                 .unsampled = -1},
               sizeof(*program));
    vec_push(&programs->all, program);
    idmap_set(&programs->latest, (u32)pid, program);
    keep_record(program, &(struct record){.type = PERF_RECORD_COMM,
                                          .misc = PERF_RECORD_MISC_COMM_EXEC,
                                          .time = program->start_time,
                                          .pid = pid,
                                          .tid = pid,
                                          .comm = program->comm});
    return program;
}

void program_look(struct program *program)
{
    map_watch_look(&program->watch, program->pid, &(struct record_sink){keep_record, program});
    program->last_look = clock_now();
}

void program_map(struct program *program, struct record *record)
{
    record->time = next_time(program->owner);
    keep_record(program, record);
}

bool program_follows(const struct program *program, u64 address)
{
    vec_each (range, &program->followed)
        if (address - range->start < range->size)
            return true;
    return false;
}

/* It may have ended by now, so it takes its process's name. */
static void name_thread(struct program *program, i32 tid)
{
    if (!idmap_get(&program->named_threads, (u32)tid))
        keep_record(program, &(struct record){.type = PERF_RECORD_COMM,
                                              .time = clock_now(),
                                              .pid = program->pid,
                                              .tid = tid,
                                              .comm = program->comm});
}

/* A table of who calls malloc would have one row for all of C++. */
static bool is_in_allocator(const struct walked_frame *frame)
{
    static const char *const prefixes[] = {
        "_Znw",           "_Zna",           "__rdl_",     "__rust_alloc", "__rust_realloc",
        "_ZN6__asan",     "_ZN6__lsan",     "_ZN6__msan", "_ZN6__tsan",   "_ZN11__sanitizer",
        "__interceptor_", "___interceptor_"};
    static const char *const names[] = {
        "malloc",        "calloc",         "realloc",       "reallocarray",  "memalign",
        "aligned_alloc", "posix_memalign", "_int_malloc",   "_int_realloc",  "_int_memalign",
        "_mid_memalign", "sysmalloc",      "__libc_malloc", "__libc_calloc", "__libc_realloc"};
    struct symbol symbol;
    if (!frame->module || !module_symbol(frame->module, frame->offset, 0, &symbol))
        return false;
    array_each (prefix, prefixes)
        if (text_starts(symbol.name, *prefix))
            return true;
    array_each (name, names)
        if (text_equal(symbol.name, *name))
            return true;
    return false;
}

static void keep_callers(struct kept_stack *stack, const struct program *program,
                         const struct sample *sample)
{
    struct walked_frames frames = sample->frames;
    struct heap_range own =
        program->followed.count ? *program->followed.items : (struct heap_range){0};
    for (; frames.count > 1 && is_in_allocator(frames.items); frames.count--)
        frames.items++;
    vec_push(&stack->chain, PERF_CONTEXT_USER);
    vec_each (frame, &frames) {
        if (frame->address - own.start < own.size)
            continue;
        chain_add_frame(&stack->chain, frame);
        vec_push(&stack->frames, *frame);
    }
    if (!stack->frames.count)
        vec_push(&stack->chain, sample->ip);
    stack->walk_end = sample->walk_end;
}

static struct site site_of(const struct program *program, const struct record *record)
{
    struct words chain = record->sample.callchain;
    u64 hash = chain.count ? hash_bytes(chain.bytes, chain.count * sizeof(u64)) : 0;
    return (struct site){.key = {hash, program, (u32)record->tid, (u32)program->records.count}};
}

static u32 find_site(struct program *program, const struct record *record)
{
    struct programs *programs = program->owner;
    bool is_new;
    struct site *site = table_add(&programs->sites, site_of(program, record).key, &is_new);
    if (is_new && record->sample.ip)
        keep_callers(&site->stack, program, &record->sample);
    if (is_new)
        vec_push(&program->sites, table_id(&programs->sites, site));
    return table_id(&programs->sites, site);
}

static void unwind(const struct programs *programs, const struct heap_packet *packet,
                   size_t stack_size, struct record *record)
{
    const struct heap_message *message = &packet->message;
    struct thread_state state =
        thread_state_at(programs->arch, message->pc, message->sp, message->fp);
    if (stack_size)
        source_unwind_copy(&programs->sink, programs->arch, &state, packet->stack, stack_size,
                           REACH_NOTHING, record);
    else
        source_unwind_thread(&programs->sink, programs->arch, &state, record);
}

u32 program_site_of_message(struct program *program, const struct heap_packet *packet,
                            size_t stack_size)
{
    struct record record = {.pid = program->pid, .tid = (i32)packet->message.tid};
    name_thread(program, record.tid);
    unwind(program->owner, packet, stack_size, &record);
    if (walk_is_cut(record.sample.walk_end) &&
        !table_find(&program->owner->sites, site_of(program, &record).key)) {
        program_look(program); /* it may have loaded a library */
        unwind(program->owner, packet, stack_size, &record);
    }
    vec_each (frame, &record.sample.frames)
        program->has_interpreter |= module_keeps_frames_apart(frame->module);
    return find_site(program, &record);
}

u32 program_site_of_fault(struct program *program, struct record *sample)
{
    const struct source_sink *sink = &program->owner->sink;
    name_thread(program, sample->tid);
    sink->unwind(sink->records.context, sample, program->owner->arch->sample_mask, REACH_NOTHING);
    return sample->sample.walk_end == WALK_CUT_STACK ? NO_SITE : find_site(program, sample);
}

u32 program_site_of_unknown(struct program *program)
{
    return find_site(program, &(struct record){.tid = program->pid});
}

static void emit(struct programs *programs, struct site *site, enum heap_event event, u64 period)
{
    if (!period)
        return;
    u64_vec chain = {0};
    struct record record = {.event = event,
                            .time = next_time(programs),
                            .pid = site->key.program->pid,
                            .tid = (i32)site->key.tid,
                            .sample.period = period};
    site->first_time = site->first_time ? site->first_time : record.time;
    if (site->stack.chain.count)
        kept_stack_lend(&site->stack, &record);
    else
        kept_stack_lend_under(&site->stack, UNKNOWN_CALLER_ADDRESS, &chain, &record);
    record_sink_add(&programs->sink.records, &record);
    vec_deinit(&chain);
}

static double within_reason(double amount)
{
    return amount >= 0 && amount < 0x1p60 ? amount : 0;
}

/* A sample that stands for n was picked with a chance of 1 in n. */
static struct estimate estimate_of(double *remainder, u64 size, double stands_for)
{
    double amount = within_reason(stands_for * (double)size);
    *remainder += amount;
    u64 whole = (u64)*remainder;
    *remainder -= (double)whole;
    double variance = fabs(amount * (amount - (double)size));
    return (struct estimate){whole, variance, variance ? whole : 0};
}

static void coarsen(struct coarseness *coarseness, const struct heap_message *message)
{
    coarseness->bytes =
        MAX(coarseness->bytes, within_reason(message->stands_for * (double)message->size));
    coarseness->count = MAX(coarseness->count, within_reason(message->stands_for));
    coarseness->size = MAX(coarseness->size, message->size);
}

static void add_live(struct program *program, const struct heap_message *message, u32 site,
                     struct estimate bytes)
{
    struct programs *programs = program->owner;
    bool is_alone = programs->sampling == (program->coarseness.count != 0);
    u64 peak_number = programs->heap.peak_number;
    live_heap_add(&programs->heap, &program->blocks,
                  &(struct live_sample){message->address, site, bytes,
                                        within_reason(message->stands_for),
                                        is_alone ? program->unsampled : -1},
                  clock_now());
    if (programs->heap.peak_number != peak_number)
        programs->unseen_at_peak = is_alone ? unseen_bytes(program) : INFINITY;
}

void program_allocate(struct program *program, const struct heap_packet *packet, size_t stack_size)
{
    struct programs *programs = program->owner;
    const struct heap_message *message = &packet->message;
    u32 number = program_site_of_message(program, packet, stack_size);
    struct site *site = &programs->sites.items[number];
    struct estimate bytes =
        estimate_of(&programs->remainders[0], message->size, message->stands_for);
    struct estimate count = estimate_of(&programs->remainders[1], 1, message->stands_for);
    emit(programs, site, HEAP_BYTES, bytes.value);
    emit(programs, site, HEAP_COUNT, count.value);
    estimate_add(&site->bytes, bytes);
    estimate_add(&site->count, count);
    program->allocated += bytes.value + BLOCK_OVERHEAD * count.value;
    if (count.variance) {
        programs->sampling += !program->coarseness.count;
        coarsen(&program->coarseness, message);
        coarsen(&site->coarseness, message);
    }
    program->only_thread =
        !program->only_thread || program->only_thread == message->tid ? message->tid : UINT32_MAX;
    program_count_unsampled(program, message);
    if (message->is_untracked)
        programs->untracked_bytes += bytes.value;
    else
        add_live(program, message, number, bytes);
    program->unsampled = -1; /* it runs on */
}

void program_free(struct program *program, u64 address)
{
    live_heap_remove(&program->owner->heap, &program->blocks, address, clock_now());
}

void program_count_unsampled(struct program *program, const struct heap_message *message)
{
    program->unsampled = program->only_thread == message->tid ? message->unsampled : -1;
}

void programs_add_mapped(struct programs *programs, u32 site, u64 size, double stands_for)
{
    estimate_add(&programs->sites.items[site].mapped,
                 estimate_of(&programs->remainders[0], size, stands_for));
}

static void name_unknown_caller(struct programs *programs)
{
    record_sink_add(
        &programs->sink.records,
        &(struct record){.type = PERF_RECORD_KSYMBOL,
                         .ksymbol = {UNKNOWN_CALLER_ADDRESS, 1, PERF_RECORD_KSYMBOL_TYPE_OOL, 0,
                                     UNKNOWN_CALLER, 0}});
}

static void emit_last(struct programs *programs, const struct program *program)
{
    size_t done = 0;
    vec_each (number, &program->sites) {
        struct site *site = &programs->sites.items[*number];
        const struct live_site *live = live_heap_site(&programs->heap, *number);
        if (!live->at_peak.value && !live->at_exit.value && !site->mapped.value)
            continue;
        for (; done < site->key.records; done++) {
            struct record record = program->records.items[done];
            record.time = next_time(programs);
            record.is_repeat = true;
            record_sink_add(&programs->sink.records, &record);
        }
        if (!site->stack.chain.count)
            name_unknown_caller(programs);
        emit(programs, site, HEAP_AT_PEAK, live_heap_at_peak(&programs->heap, live));
        emit(programs, site, HEAP_AT_EXIT, live->at_exit.value);
        emit(programs, site, HEAP_MAPPED_BYTES, site->mapped.value);
    }
}

static struct stack_doubts doubts_of(struct programs *programs, const struct site *site)
{
    const struct live_site *live =
        live_heap_site(&programs->heap, table_id(&programs->sites, site));
    double unseen = GAPS_UNSEEN * site->coarseness.bytes;
    return (struct stack_doubts){
        site->first_time,
        {[HEAP_BYTES] = {site->bytes.variance, unseen},
         [HEAP_COUNT] = {site->count.variance, GAPS_UNSEEN * site->coarseness.count},
         [HEAP_AT_PEAK] = {PEAK_VARIANCE_FACTOR * live->at_peak.variance,
                           MIN(unseen, programs->unseen_at_peak)},
         [HEAP_AT_EXIT] = {live->at_exit.variance, MIN(unseen, unseen_bytes(site->key.program))},
         [HEAP_MAPPED_BYTES] = {site->mapped.variance, 0}}};
}

void programs_finish(struct programs *programs, struct heap_outcome *outcome)
{
    vec_each (program, &programs->all)
        program_end(*program);
    vec_each (program, &programs->all)
        emit_last(programs, *program);
    outcome->history = live_heap_history(&programs->heap);
    vec_each (site, &programs->sites)
        if (site->count.variance || site->mapped.variance)
            vec_push(&outcome->doubts, doubts_of(programs, site));
    vec_sort(&outcome->doubts, compare_u64);
}

void programs_deinit(struct programs *programs)
{
    vec_each (each, &programs->all) {
        struct program *program = *each;
        program_end(program);
        forget_details(program);
        vec_deinit(&program->followed);
        vec_deinit(&program->records);
        vec_deinit(&program->sites);
        free(program);
    }
    vec_deinit(&programs->all);
    idmap_deinit(&programs->latest);
    vec_each (site, &programs->sites)
        kept_stack_deinit(&site->stack);
    table_deinit(&programs->sites);
    vec_deinit(&programs->heap.sites);
    arena_deinit(&programs->kept);
}

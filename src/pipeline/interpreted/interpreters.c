#include "pipeline/interpreted/interpreters.h"

#include "base/clock.h"
#include "event/chain.h"
#include "pipeline/interpreted/native_roles.h"
#include "pipeline/interpreted/poller.h"

#define LONGEST_FIRST_LAG (10 * MILLISECOND)

struct interpreters {
    struct machine *machine;
    const struct record_sink *names;
    struct roster roster;
    struct namer namer;
    struct thread_reader reader;
    struct poller poller;
    struct idmap threads;
    native_frames natives;
    script_frames scripts;
    walked_frame_vec frames;
    u64_vec chain;
};

/* One sample, on its way. */
struct work {
    struct interpreters *all;
    struct record *record;
    struct read_request request;
    struct read_thread *thread;
    struct read_stack stack;
    const script_frames *scripts;
    const struct recent_places *recent; /* NULL unless `scripts` are of another moment */
};

struct interpreters *interpreters_create(struct machine *machine, const struct arch *arch,
                                         const struct diag *diag, const struct record_sink *names)
{
    struct interpreters *interpreters =
        xclone(&(struct interpreters){.machine = machine, .names = names}, sizeof(*interpreters));
    roster_init(&interpreters->roster, diag);
    namer_init(&interpreters->namer, machine);
    thread_reader_init(&interpreters->reader, arch, &interpreters->namer);
    return interpreters;
}

void interpreters_serve_kernel(struct interpreters *interpreters, struct kernel_tables *tables)
{
    if (!tables)
        roster_clear(&interpreters->roster);
    interpreters->roster.kernel = tables;
}

static void thread_destroy(struct read_thread *thread)
{
    if (thread)
        read_thread_deinit(thread);
    free(thread);
}

void interpreters_destroy(struct interpreters *interpreters)
{
    size_t position = 0;
    for (struct read_thread *thread; (thread = idmap_next(&interpreters->threads, &position));)
        thread_destroy(thread);
    idmap_deinit(&interpreters->threads);
    poller_deinit(&interpreters->poller);
    thread_reader_deinit(&interpreters->reader);
    namer_deinit(&interpreters->namer);
    roster_deinit(&interpreters->roster);
    vec_deinit(&interpreters->natives);
    vec_deinit(&interpreters->scripts);
    vec_deinit(&interpreters->frames);
    vec_deinit(&interpreters->chain);
    free(interpreters);
}

static void forget_thread(struct interpreters *interpreters, i32 tid)
{
    poller_remove(&interpreters->poller, tid);
    thread_destroy(idmap_get(&interpreters->threads, (u32)tid));
    idmap_remove(&interpreters->threads, (u32)tid);
}

void interpreters_apply(struct interpreters *interpreters, const struct record *record)
{
    if (record->type != PERF_RECORD_EXIT && record->type != PERF_RECORD_FORK &&
        !record_is_exec(record))
        return;
    forget_thread(interpreters, record->tid);
    if (record->pid == record->tid)
        roster_remove(&interpreters->roster, record->pid);
}

u64 interpreters_due(const struct interpreters *interpreters)
{
    return poller_due(&interpreters->poller);
}

void interpreters_work(struct interpreters *interpreters, u64 now)
{
    poller_work(&interpreters->poller, &interpreters->reader, &interpreters->roster, now);
}

static struct read_thread *thread_of(struct interpreters *interpreters,
                                     const struct read_request *request)
{
    struct read_thread *thread = idmap_get(&interpreters->threads, (u32)request->tid);
    if (thread && thread->generation == request->entry->setup.generation)
        return thread;
    forget_thread(interpreters, request->tid);
    thread = xzalloc(1, sizeof(*thread));
    thread->generation = request->entry->setup.generation;
    idmap_set(&interpreters->threads, (u32)request->tid, thread);
    return thread;
}

static u64 sampled_register(const struct arch *arch, u64 mask, const struct sample *sample,
                            u8 dwarf_number)
{
    for (size_t i = 0; mask && i < sample->registers.count; mask &= mask - 1, i++)
        if (arch->sample_to_dwarf[__builtin_ctzll(mask)] == dwarf_number)
            return words_at(sample->registers, i);
    return 0;
}

/* As the innermost loop has it, if the walk can tell: what that has called may have saved it. */
static u64 loops_register(const struct interpreters *all, u64 mask, const struct sample *sample)
{
    const struct arch *arch = all->reader.arch;
    const struct native_frame *loop = all->natives.items;
    while (loop->role != NATIVE_LOOP && loop < vec_last(&all->natives))
        loop++;
    u64 value = loop->frame.global_register;
    u64 place = value - sampled_register(arch, mask, sample, arch->sp);
    if (!loop->frame.is_global_saved)
        return value ? value : sampled_register(arch, mask, sample, arch->global_register);
    if (place >= sample->stack_size || sample->stack_size - place < sizeof(value))
        return 0;
    memcpy(&value, sample->stack + place, sizeof(value));
    return value;
}

static void use_mark(struct work *work, enum interpreted_mark mark)
{
    struct interpreters *all = work->all;
    all->scripts.count = 0;
    vec_push(&all->scripts,
             (struct script_frame){.frame = machine_mark_frame(
                                       all->machine, work->request.entry->setup.language, mark),
                                   .is_entry = true});
    work->scripts = &all->scripts;
    work->stack = (struct read_stack){0};
}

static void use_threads(struct work *work)
{
    work->scripts = &work->thread->frames;
    work->stack = work->thread->stack;
}

/* Returns false if the kernel has not read it, or has met a page that only ferv can bring in. */
static bool use_kernels(struct work *work)
{
    const u8 *bytes = work->record->sample.read_stack;
    if (!bytes)
        return false;
    struct read_stack stack = read_items_of(bytes).stack;
    if (stack.language != work->request.entry->setup.language || stack.outcome == READ_UNREADABLE)
        return false;
    namer_name_stack(&work->all->namer, &work->request.process, bytes, &work->all->scripts);
    work->scripts = &work->all->scripts;
    work->stack = stack;
    return true;
}

/* ferv is slow to meet a new program, which by then has left its start-up behind. */
static bool has_moved_on(const struct read_thread *thread, u64 sample_time)
{
    return !thread->is_running || thread->is_waking ||
           (!thread->frames.count && !thread->stack.outcome) ||
           (sample_time && sample_time + LONGEST_FIRST_LAG < thread->first_read_time);
}

static bool have_same_functions(const script_frames *a, const script_frames *b)
{
    for (size_t i = 0; i < MIN(a->count, b->count); i++)
        if ((a->items[i].frame.address ^ b->items[i].frame.address) >= (i ? 1 : INTERPRETED_LINES))
            return false;
    return a->count == b->count;
}

/* Of a thread that blocks, only a polled reading is fair. One that agrees with it may say more. */
static void use_fair_reading(struct work *work)
{
    static const struct recent_places nowhere;
    struct poller *poller = &work->all->poller;
    struct read_thread *thread = work->thread;
    const script_frames *polled = poller_find(poller, work->request.tid, work->request.time);
    bool is_gone = has_moved_on(thread, work->request.time);
    if (thread->blocked_sp || thread->is_waking)
        poller_add(poller, thread, &work->request, work->record->sample.period);
    if (steadiness_wants_glance(&work->all->reader.records, &thread->recent))
        poller_glance(poller, thread, &work->request);
    if (polled && (is_gone || !have_same_functions(polled, &thread->frames))) {
        work->scripts = polled;
        work->stack = (struct read_stack){.language = (u8)work->request.entry->setup.language};
        work->recent = &nowhere;
    } else if (is_gone) {
        use_mark(work, MARK_MOVED_ON);
    } else {
        use_threads(work);
        work->recent = work->stack.outcome <= READ_TOO_DEEP ? &thread->recent : NULL;
    }
}

/* A later reading stands for time, and for nothing else that an event may count. */
static void use_late_reading(struct work *work)
{
    struct sample *sample = &work->record->sample;
    struct read_thread *thread = work->thread;
    bool is_leaving = work->record->type == RECORD_SWITCH_STACK;
    thread_reader_read_late(&work->all->reader, thread, &work->request);
    sample->is_read_late = true;
    if (thread->blocked_sp == work->request.sp &&
        thread->blocked_pc == sample->frames.items->address) {
        use_threads(work);
    } else if (is_leaving) {
        use_mark(work, MARK_MOVED_ON);
    } else if (sample->stands_for_time) {
        use_fair_reading(work);
    }
}

static void name_thread(const struct work *work)
{
    const struct interpreter *interpreter = work->request.entry->code->interpreter;
    AUTO_BUFFER name = {0};
    if (interpreter->name_thread && work->all->names->add && work->stack.size &&
        thread_naming_is_due(&work->thread->naming, work->record) &&
        interpreter->name_thread(&work->request.process, &work->stack, &name))
        thread_naming_offer(work->all->machine, work->all->names, work->record, &name);
}

/* What lies above the outermost frame that was read is not its caller. */
static void cut_above_scripts(walked_frame_vec *frames, const script_frames *scripts)
{
    while (vec_last(frames)->address != vec_last(scripts)->frame.address)
        frames->count--;
}

static void join(struct work *work)
{
    struct interpreters *all = work->all;
    struct sample *sample = &work->record->sample;
    bool is_too_deep = work->stack.outcome == READ_TOO_DEEP;
    struct splice_input input = {.natives = &all->natives,
                                 .scripts = work->scripts,
                                 .is_whole = !walk_is_cut(sample->walk_end) && !is_too_deep,
                                 .is_in_kernel =
                                     record_cpu_mode(work->record) == PERF_RECORD_MISC_KERNEL};
    if (work->recent) {
        input.recent = work->recent;
        input.records = &all->reader.records;
        input.unpaired = machine_mark_frame(all->machine, work->stack.language, MARK_UNPAIRED);
    } else if (work->stack.language) {
        native_roles_find_lock(work->request.entry, &all->namer, &work->stack, &all->natives);
    }
    splice_frames(&input, &all->frames);
    if (is_too_deep) {
        cut_above_scripts(&all->frames, work->scripts);
        sample->walk_end = WALK_CUT_DEPTH;
    }
    chain_replace_user_frames(sample, &all->frames, &all->chain);
}

static void find_scripts(struct work *work, enum stack_reach reach)
{
    if (reach == REACH_ALL) {
        thread_reader_read_still(&work->all->reader, work->thread, &work->request);
        use_threads(work);
    } else if (!use_kernels(work)) {
        use_late_reading(work);
    }
    if (work->stack.outcome > READ_TOO_DEEP)
        use_mark(work, MARK_DAMAGED);
}

/* A new thread waits for its language's lock before it has any frames. */
static bool may_wait_to_start(const struct roster_entry *entry, const struct record *record,
                              enum stack_reach reach)
{
    return entry->code->interpreter->waits_for_lock && record->sample.frames.count &&
           record->tid != record->pid &&
           (record->type == RECORD_SWITCH_STACK || reach == REACH_ALL);
}

static bool is_starting(const struct work *work)
{
    return !work->recent && work->stack.state && !work->scripts->count;
}

void interpreters_add_frames(struct interpreters *interpreters, struct record *record,
                             u64 register_mask, enum stack_reach reach)
{
    const struct arch *arch = interpreters->reader.arch;
    struct sample *sample = &record->sample;
    struct work work = {.all = interpreters,
                        .record = record,
                        .request = {.pid = record->pid, .tid = record->tid, .time = record->time}};
    const struct roster_entry *entry =
        roster_find(&interpreters->roster, record, read_request_memory(&work.request));
    if (!entry || reach == REACH_NOTHING)
        return;
    bool has_loop = native_roles_find(entry, &interpreters->namer, sample, &interpreters->natives);
    if (!has_loop && !may_wait_to_start(entry, record, reach))
        return;
    read_request_set_entry(&work.request, entry);
    work.request.sp = sampled_register(arch, register_mask, sample, arch->sp);
    work.request.global_register = loops_register(interpreters, register_mask, sample);
    work.thread = thread_of(interpreters, &work.request);
    find_scripts(&work, reach);
    if (!work.scripts || (has_loop ? !work.scripts->count : !is_starting(&work)))
        return;
    join(&work);
    name_thread(&work);
}

#include "unwind/kernel/kernel_tables.h"

#include "unwind/walk.h"

void kernel_tables_init(struct kernel_tables *tables, const struct table_store *store,
                        const struct arch *arch)
{
    module_tables_init(&tables->modules, store, arch);
    tables->views = (struct process_views){.tables = &tables->modules};
}

void kernel_tables_deinit(struct kernel_tables *tables)
{
    process_views_deinit(&tables->views);
    module_tables_deinit(&tables->modules);
}

void kernel_tables_clear(struct kernel_tables *tables)
{
    process_views_clear(&tables->views);
    module_tables_clear(&tables->modules);
}

static void note_miss(struct kernel_tables *tables, const struct process *process,
                      const struct kernel_walk *miss)
{
    const struct map *map = address_space_find(&process->space, miss->missed_address);
    if (miss->outcome == KERNEL_MISSED_PROCESS) {
        process_views_add(&tables->views, process, miss->pid);
    } else if (map && map->executable && !process->has_vm) {
        u64 offset = map_offset_of(map, miss->missed_address);
        module_tables_want(&tables->modules, map->module, offset, true);
        process_views_note_miss(&tables->views, process, miss->missed_address);
        if (miss->outcome == KERNEL_MISSED_CALLER)
            module_tables_note_caller(&tables->modules, map->module, offset);
    }
    process_views_refresh(&tables->views, process);
}

void kernel_tables_apply(struct kernel_tables *tables, const struct machine *machine,
                         const struct record *record)
{
    const struct thread *thread = idmap_get(&machine->threads, (u32)record->tid);
    const struct thread *leader = idmap_get(&machine->threads, (u32)record->pid);
    if (!thread || record->pid <= 0)
        return;
    if (record->type == RECORD_WALK_MISS && !thread->exit_time)
        note_miss(tables, thread->process, &record->miss);
    else if (record->type == PERF_RECORD_EXIT && (!leader || leader->exit_time))
        process_views_remove(&tables->views, record->pid);
    else if (record_is_mmap(record) || record_is_exec(record))
        process_views_refresh(&tables->views, thread->process);
}

/* A planted frame has its return address, and any other the byte before. */
static void note_root(struct module_tables *modules, const struct walked_frame *root)
{
    struct rule_query query = {root->module, root->offset, false, NULL};
    bool is_marked = rule_cache_find(modules->rules, &query, FROM_TABLES)->kind == RULE_ROOT;
    module_tables_note_caller(modules, root->module, root->offset - !is_marked);
}

void kernel_tables_learn(struct kernel_tables *tables, const struct process *process,
                         const struct sample *sample)
{
    const struct walked_frame *frames = sample->frames.items;
    size_t count = process->has_vm ? 0 : sample->frames.count;
    for (size_t i = 0; i < count; i++)
        if (frames[i].kind != FRAME_UNKNOWN && frames[i].kind != FRAME_TAIL_CALL)
            module_tables_want(&tables->modules, frames[i].module, frames[i].offset, false);
    if (count > 1 && !walk_is_cut(sample->walk_end))
        note_root(&tables->modules, &frames[count - 1]);
    process_views_refresh(&tables->views, process);
}

struct adoption {
    struct kernel_tables *tables;
    struct walker *walker;
    const struct walk_start *start;
    struct kernel_walk walk;
    struct words words;
    bool is_vouched_for;
    const struct map *map; /* of the last frame */
};

static u16 rule_number_at(const struct adoption *adoption, size_t index)
{
    u64 number = words_at(adoption->words, index) >> KERNEL_WALK_RULE_SHIFT;
    return number < adoption->tables->modules.numbers.rules.count ? (u16)number : 0;
}

static const struct table_rule *rule_at(const struct adoption *adoption, size_t index)
{
    return &adoption->tables->modules.numbers.rules.items[rule_number_at(adoption, index)].key;
}

static u64 address_at(const struct adoption *adoption, size_t index)
{
    return words_at(adoption->words, index) % BIT(KERNEL_WALK_RULE_SHIFT);
}

/* Returns false if no code is mapped there. */
static bool find_frame(struct adoption *adoption, size_t index, struct walked_frame *frame)
{
    const struct table_rule *rule = rule_at(adoption, index);
    u64 address = address_at(adoption, index);
    if (!map_holds(adoption->map, address))
        adoption->map = address_space_find(adoption->start->space, address);
    const struct map *map = adoption->map;
    *frame = (struct walked_frame){.address = address, .offset = address, .kind = FRAME_UNKNOWN};
    if (!map || !map->executable)
        return false;
    frame->module = map->module;
    frame->offset = map_offset_of(map, address);
    frame->kind = rule->kind == TABLE_RULE_SIGNAL       ? FRAME_SIGNAL
                  : rule->flags & TABLE_IS_RUNTIMES     ? FRAME_OF_RUNTIME
                  : map->module->key.kind == MODULE_JIT ? FRAME_JIT
                                                        : FRAME_NATIVE;
    return true;
}

static bool is_guess_at(const struct adoption *adoption, size_t index)
{
    const struct table_rule *rule = rule_at(adoption, index);
    return (rule->flags & TABLE_IS_GUESS) ||
           (index && rule->kind == TABLE_RULE_OFFSETS && rule->base < TABLE_BASE_FP);
}

/* Whether the frame at `index` may have called the last. Adds one that the step has passed over. */
static bool check_call(struct adoption *adoption, size_t index, const struct walked_frame *caller,
                       walked_frame_vec *frames)
{
    struct call_checker *calls = &adoption->walker->calls;
    struct code_place from = {caller->module, caller->offset + 1};
    struct code_place to = {vec_last(frames)->module, vec_last(frames)->offset};
    struct walked_frame between = *caller;
    if (!(rule_at(adoption, index - 1)->flags & TABLE_CHANGES_STACK))
        return (rule_at(adoption, index)->flags & TABLE_IS_PLANTED) ||
               call_check(calls, from, to) != CALL_IMPOSSIBLE;
    if (call_check(calls, from, to) == CALL_CERTAIN)
        return true;
    if (!call_between(calls, from, to, &between.offset))
        return false;
    between.address += between.offset - caller->offset;
    vec_push(frames, between);
    return true;
}

/* Walks from the leaf to the kernel's second frame, which a frame pointer has led it to. */
static bool walk_head(struct adoption *adoption, walked_frame_vec *frames)
{
    struct walk_start start = *adoption->start;
    bool is_planted = rule_at(adoption, 1)->flags & TABLE_IS_PLANTED;
    start.stack = adoption->words.bytes + adoption->words.count * sizeof(u64);
    start.stack_size = adoption->walk.top_size;
    return walk_to_frame_record(
        adoption->walker, &start,
        (struct frame_record){adoption->walk.callers_fp, address_at(adoption, 1) + !is_planted},
        frames);
}

/* ferv's own walk asks JIT code that first: a trampoline or a stub may make no frame. */
static bool is_frameless(const struct adoption *adoption, const struct walked_frame *frame)
{
    struct rule_query query = {frame->module, frame->offset, false, adoption->start->live};
    return frame->kind == FRAME_JIT &&
           rule_cache_find(&adoption->walker->rules, &query, FROM_CODE)->kind != RULE_NONE;
}

static enum walk_end reject(struct adoption *adoption, const struct walked_frame *frame)
{
    module_tables_reject(&adoption->tables->modules, frame->module, frame->offset);
    return frame->kind == FRAME_JIT ? WALK_CUT_JIT : WALK_CUT_NO_RULE;
}

static bool is_confirmed(struct adoption *adoption, size_t index, const struct walked_frame *frame)
{
    bool is_planted = rule_at(adoption, index)->flags & TABLE_IS_PLANTED;
    return adoption->is_vouched_for ||
           module_tables_confirm(&adoption->tables->modules, frame->module,
                                 frame->offset - is_planted, rule_number_at(adoption, index));
}

static enum walk_end add_frames(struct adoption *adoption, walked_frame_vec *frames)
{
    bool is_guess = false;
    for (size_t index = 0; index < adoption->words.count; index++) {
        struct walked_frame frame;
        bool is_code = find_frame(adoption, index, &frame);
        if (frames->count + 1 >= adoption->start->max_frames)
            return WALK_CUT_DEPTH;
        if (is_guess && (!is_code || !check_call(adoption, index, &frame, frames)))
            return reject(adoption, vec_last(frames));
        if (is_code || !index)
            vec_push(frames, frame);
        if (!is_code || !is_confirmed(adoption, index, &frame))
            return is_code || index ? WALK_CUT_REMAPPED : WALK_CUT_NO_CODE;
        is_guess = is_guess_at(adoption, index);
        if (index ? is_frameless(adoption, &frame)
                  : adoption->walk.has_top && adoption->words.count > 1 &&
                        !walk_head(adoption, frames))
            return reject(adoption, &frame);
    }
    return adoption->walk.outcome == KERNEL_WALKED ? WALK_WHOLE : WALK_CUT_DEPTH;
}

enum walk_end kernel_tables_adopt(struct kernel_tables *tables, struct walker *walker,
                                  const struct walk_start *start, const struct process *process,
                                  const u8 *kernel_walk, walked_frame_vec *frames)
{
    struct adoption adoption = {.tables = tables, .walker = walker, .start = start};
    memcpy(&adoption.walk, kernel_walk, sizeof(adoption.walk));
    adoption.words =
        (struct words){kernel_walk + sizeof(adoption.walk), adoption.walk.frames, false};
    process_views_refresh(&tables->views, process);
    adoption.is_vouched_for =
        process_views_vouch(&tables->views, process, adoption.walk.generation);
    tables->modules.walks++;
    frames->count = 0;
    return add_frames(&adoption, frames);
}

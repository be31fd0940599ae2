#include "profile/profile.h"

#include "event/chain.h"
#include "machine/data.h"

u32 profile_push_frame(struct profile *profile, u32 stack, u32 location)
{
    struct stack_node wanted = {{stack, location}};
    const struct stack_node *node = table_get(&profile->nodes, wanted.key);
    return table_id(&profile->nodes, node) + STACK_FIRST_NODE;
}

/* The innermost of the sample's frames that is in the function of `own`, or their count. */
static size_t find_own_frame(const struct profile *profile, u32 own, u64 time)
{
    const struct location *all = profile->locations.all.items;
    const stack_frames *frames = &profile->frames;
    struct symbol symbol;
    if (frames->items[0].location == own)
        return 0;
    /* Code with no names cannot be told apart. */
    if (!all[own].module || !module_symbol(all[own].module, all[own].key.offset, time, &symbol))
        return all[frames->items[0].location].key.module == all[own].key.module ? 0 : frames->count;
    for (size_t i = 0; i < frames->count; i++) {
        const struct location *place = &all[frames->items[i].location];
        if (place->module == all[own].module && place->key.offset - symbol.start < symbol.size)
            return i;
    }
    return frames->count;
}

static u32 push_frames(struct profile *profile, u32 stack, size_t first)
{
    for (size_t i = profile->frames.count; i-- > first;)
        stack = profile_push_frame(profile, stack, profile->frames.items[i].location);
    return stack;
}

/*
 * The kernel's chain is that of the interrupt. Since a precise event its function may have made
 * calls, which are dropped; or it may have returned, and then its callers are unknown.
 */
static u32 join_stack(struct profile *profile, u32 root, u32 own, const struct record *record)
{
    const stack_frames *frames = &profile->frames;
    size_t found = find_own_frame(profile, own, record->time), user = 0;
    if (found < frames->count)
        return profile_push_frame(profile, push_frames(profile, root, found + 1), own);
    profile->unjoined_stacks++;
    while (user < frames->count &&
           profile->locations.all.items[frames->items[user].location].key.cpu_mode ==
               PERF_RECORD_MISC_KERNEL)
        user++;
    /* If both were in the kernel, the user's frames hold good and the gap lies below them. */
    bool keeps_user =
        record_cpu_mode(record) == PERF_RECORD_MISC_KERNEL && user && user < frames->count;
    u32 gap = keeps_user
                  ? profile_push_frame(profile, push_frames(profile, root, user), LOCATION_CUT)
                  : STACK_CUT_ROOT;
    return profile_push_frame(profile, gap, own);
}

static u32 intern_stack(struct profile *profile, const struct thread *thread,
                        const struct perf_event_attr *attr, const struct record *record, u32 own)
{
    u32 root = walk_is_cut(record->sample.walk_end) ? STACK_CUT_ROOT : STACK_ROOT;
    locations_of_stack(&profile->locations, thread, attr, record, &profile->frames);
    profile->stacks += profile->frames.count != 0;
    return record->sample.is_early && profile->frames.count ? join_stack(profile, root, own, record)
                                                            : push_frames(profile, root, 0);
}

static void add_branches(struct profile *profile, u32 context, const struct thread *thread,
                         const struct record *record)
{
    for (size_t i = 0; i < record->sample.branches.count / BRANCH_WORDS; i++) {
        struct branch branch = sample_branch(&record->sample, i);
        if (!branch.from && !branch.to) /* a slot that the CPU had not filled */
            continue;
        struct branch_entry wanted = {
            .key = {context, 0, 0, branch.cycles, branch.mispredicted, branch.predicted}};
        wanted.key.from = locations_find(&profile->locations, thread, address_cpu_mode(branch.from),
                                         branch.from, record->time);
        wanted.key.to = locations_find(&profile->locations, thread, address_cpu_mode(branch.to),
                                       branch.to, record->time);
        table_get(&profile->branches, wanted.key)->count++;
    }
}

/* With no stacks, a location nearly always has the entry that it had last. */
static struct profile_entry *entry_for(struct profile *profile, const struct profile_entry *wanted)
{
    u32 *last = &profile->locations.all.items[wanted->key.location].last_entry;
    struct profile_entry *entry = !profile->keeps_stacks && *last < profile->entries.count
                                      ? &profile->entries.items[*last]
                                      : NULL;
    if (!entry || entry->key.location != wanted->key.location ||
        entry->key.context != wanted->key.context)
        entry = table_get(&profile->entries, wanted->key);
    *last = table_id(&profile->entries, entry);
    return entry;
}

static void add_moment(struct profile *profile, u32 entry, const struct record *record)
{
    const struct interval_list *intervals = record->sample.intervals;
    vec_push(&profile->moments,
             (struct moment){record->time, record->sample.period, entry,
                             (u32)profile->stretches.count, intervals ? (u32)intervals->count : 0});
    if (intervals)
        vec_each (interval, intervals)
            vec_push(&profile->stretches,
                     (struct stretch){interval->start, interval->end, interval->time});
}

void profile_add(struct profile *profile, const struct thread *thread, const struct event *event,
                 const struct record *record)
{
    struct context who = context_of(thread, record);
    if ((who.key.part = event->part))
        who.key.event = event->part->first->event;
    if (!profile->keeps_cpus)
        who.key.cpu = -1;
    if (profile->merges_threads)
        who.key.pid = who.key.tid = -1;
    if (profile->parallelism)
        who.key.parallelism = parallelism_at(profile->parallelism, record->tid, record->time);
    if (profile->traces)
        who.key.trace = trace_texts_of(profile->traces, &event->attr, &record->sample);
    if (profile->time_quantum)
        who.key.slice = record->time - record->time % profile->time_quantum + 1;
    const struct context *context = table_get(&profile->contexts, who.key);
    struct profile_entry wanted = {.key.context = table_id(&profile->contexts, context)};
    wanted.key.location = locations_find(&profile->locations, thread, record_cpu_mode(record),
                                         record->sample.ip, record->time);
    if (profile->keeps_stacks)
        wanted.key.stack = intern_stack(profile, thread, &event->attr, record, wanted.key.location);
    struct profile_entry *entry = entry_for(profile, &wanted);
    weight_add(&entry->weight, (struct weight){record->sample.period, 1});
    if (profile->keeps_order)
        add_moment(profile, table_id(&profile->entries, entry), record);
    if (profile->keeps_branches)
        add_branches(profile, wanted.key.context, thread, record);
}

static void name_variable(struct history *history, const struct thread *thread,
                          const struct history_sample *sample)
{
    struct variable found;
    bool is_new;
    if (!sample->address || sample->address >= NAMED_LOCKS_START)
        return;
    struct history_variable *variable =
        table_add(&history->variables, history_object(history, sample), &is_new);
    if (is_new && process_find_variable(thread->process, sample->address, &found))
        variable->name = found.symbol.name;
}

void profile_add_to_history(struct profile *profile, const struct thread *thread,
                            const struct evlist *events, const struct record *record)
{
    struct history_sample *sample = history_add_sample(&profile->history, events, record);
    if (sample->life == NO_LIFE)
        return;
    u64 stacks = profile->stacks, unjoined = profile->unjoined_stacks;
    sample->location = locations_find(&profile->locations, thread, record_cpu_mode(record),
                                      record->sample.ip, record->time);
    sample->stack = intern_stack(profile, thread, &events->events.items[record->event].attr, record,
                                 sample->location);
    const struct module *module = profile->locations.all.items[sample->location].module;
    sample->is_interpreting = module && module->language;
    sample->command = history_name_life(&profile->history, thread);
    name_variable(&profile->history, thread, sample);
    profile->stacks = stacks;
    profile->unjoined_stacks = unjoined;
}

void profile_list_locations(const struct profile *profile, u32 stack, u32_vec *locations)
{
    locations->count = 0;
    for (; stack >= STACK_FIRST_NODE; stack = profile_node(profile, stack)->key.parent)
        vec_push(locations, profile_node(profile, stack)->key.location);
}

void profile_split_parts(struct profile *profile)
{
    vec_each (context, &profile->contexts)
        if (context->key.part)
            context->key.event = context->key.part->event;
}

void profile_seal_stacks(struct profile *profile)
{
    free(TAKE(profile->nodes.index.slots));
}

void profile_forget_samples(struct profile *profile)
{
    *profile = (struct profile){.locations = profile->locations,
                                .keeps_stacks = profile->keeps_stacks,
                                .keeps_cpus = profile->keeps_cpus,
                                .keeps_branches = profile->keeps_branches,
                                .merges_threads = profile->merges_threads,
                                .time_quantum = profile->time_quantum};
}

void profile_init(struct profile *profile, const struct machine *machine,
                  struct profile_setup setup)
{
    *profile = (struct profile){.keeps_stacks = setup.keeps_stacks,
                                .keeps_cpus = setup.keeps_cpus,
                                .keeps_branches = setup.keeps_branches,
                                .keeps_order = setup.keeps_order,
                                .merges_threads = setup.merges_threads};
    locations_init(&profile->locations, machine);
}

void profile_deinit(struct profile *profile)
{
    locations_deinit(&profile->locations);
    table_deinit(&profile->contexts);
    table_deinit(&profile->nodes);
    table_deinit(&profile->entries);
    table_deinit(&profile->branches);
    vec_deinit(&profile->moments);
    vec_deinit(&profile->stretches);
    vec_deinit(&profile->frames);
    trace_texts_destroy(profile->traces);
    history_deinit(&profile->history);
}

static u32 function_at(struct symbolizer *symbolizer, u32 location)
{
    u32 frame = names_own_frame(symbolizer_name(symbolizer, location));
    return symbolizer->frames.items[frame].function;
}

u32 profile_callers(const struct profile *profile, struct symbolizer *symbolizer,
                    const struct profile_entry *entry)
{
    if (entry->key.stack < STACK_FIRST_NODE)
        return entry->key.stack;
    /* The stack's leaf is the sample's own place again, unless the interrupt came late. */
    const struct stack_node *leaf = profile_node(profile, entry->key.stack);
    return leaf->key.location == entry->key.location ||
                   function_at(symbolizer, leaf->key.location) ==
                       function_at(symbolizer, entry->key.location)
               ? leaf->key.parent
               : entry->key.stack;
}

u32 profile_first_event(const struct profile *profile)
{
    u32 first = profile->contexts.count ? UINT32_MAX : 0;
    vec_each (context, &profile->contexts)
        first = MIN(first, context->key.event);
    return first;
}

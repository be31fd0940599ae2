#include "analysis/stacks/report.h"

#include "analysis/stacks/ranking.h"

#define FILTERED UINT32_MAX

/* The values of the keys that are about who ran, or of those that are about code. */
static struct group values_of(const struct report *report, const struct subject *subject,
                              bool of_context)
{
    const struct sort_order *order = &report->options->order;
    struct group values = {0};
    for (size_t i = 0; i < order->count; i++)
        if ((order->keys[i]->scope == KEY_OF_CONTEXT) == of_context)
            memcpy(values.key.identities[i], sort_key_value(order->keys[i], subject).identity,
                   sizeof(values.key.identities[i]));
    return values;
}

/* Numbers those that are distinct. */
static u32 group_of(struct report *report, const struct subject *subject, bool of_context)
{
    const struct group *group =
        table_get(&report->groups, values_of(report, subject, of_context).key);
    return table_id(&report->groups, group) + 1;
}

const struct report_row *report_find_row(const struct report *report, const struct subject *subject)
{
    const struct group *who = table_find(&report->groups, values_of(report, subject, true).key);
    const struct group *code = table_find(&report->groups, values_of(report, subject, false).key);
    if (!who || !code)
        return NULL;
    struct report_row wanted = {
        .key = {table_id(&report->groups, who) + 1, table_id(&report->groups, code) + 1}};
    return table_find(&report->rows, wanted.key);
}

static struct subject subject_of(const struct report *report, u32 context, u32 frame)
{
    return (struct subject){report->symbolizer, &report->profile->contexts.items[context], frame, 0,
                            NULL};
}

static u32 context_group(struct report *report, u32 context)
{
    u32 *group = &report->context_groups.items[context];
    struct subject subject = subject_of(report, context, 0);
    if (!*group)
        *group = subject.context->key.event == report->event &&
                         filter_accepts_context(report->options->filter, subject.context)
                     ? group_of(report, &subject, true)
                     : FILTERED;
    return *group;
}

static u32 frame_group(struct report *report, u32 frame)
{
    vec_extend_to(&report->frame_groups, (size_t)frame + 1);
    u32 *group = &report->frame_groups.items[frame];
    if (!*group)
        *group = filter_accepts_function(report->options->filter,
                                         symbolizer_function(report->symbolizer, frame))
                     ? group_of(report,
                                &(struct subject){.symbolizer = report->symbolizer, .frame = frame},
                                false)
                     : FILTERED;
    return *group;
}

/* Whether it is of this event and passes the filter on threads. */
static bool report_includes(struct report *report, u32 context)
{
    return context_group(report, context) != FILTERED;
}

static struct report_row *add_row(struct report *report, u32 context, u32 group,
                                  const struct subject *subject)
{
    struct report_row wanted = {.key = {context_group(report, context), group}};
    bool is_new;
    struct report_row *row = table_add(&report->rows, wanted.key, &is_new);
    /* A process goes by its first thread's latest name. */
    const struct context *who = subject->context;
    if (is_new || (who > row->subject.context &&
                   (who->key.pid == who->key.tid || who->key.tid == row->subject.context->key.tid)))
        row->subject = *subject;
    return row;
}

/* Threads that follow one another mostly share a group, so each frame remembers its last row. */
static struct report_row *row_of(struct report *report, u32 context, u32 frame)
{
    u32 group = frame_group(report, frame);
    if (group == FILTERED)
        return NULL;
    vec_extend_to(&report->last_rows, (size_t)group + 1);
    struct last_row *last = &report->last_rows.items[group];
    if (last->context != context + 1) {
        struct subject subject = subject_of(report, context, frame);
        const struct report_row *row = add_row(report, context, group, &subject);
        *last = (struct last_row){context + 1, table_id(&report->rows, row)};
    }
    return &report->rows.items[last->row];
}

static u64 level_of(const struct report *report, u32 context)
{
    return report->profile->contexts.items[context].key.parallelism;
}

static void add_period(struct cost *cost, u64 period, u64 level)
{
    cost->period += period;
    cost->latency += latency_of_period(period, level);
}

static enum figure figure_of_mode(u32 cpu_mode)
{
    return cpu_mode == PERF_RECORD_MISC_KERNEL         ? FIGURE_KERNEL
           : cpu_mode == PERF_RECORD_MISC_USER         ? FIGURE_USER
           : cpu_mode == PERF_RECORD_MISC_GUEST_KERNEL ? FIGURE_GUEST_KERNEL
           : cpu_mode == PERF_RECORD_MISC_GUEST_USER   ? FIGURE_GUEST_USER
                                                       : FIGURE_NONE;
}

static void add_to_row(struct report *report, struct report_row *row, u32 context, u32 frame,
                       struct weight weight)
{
    enum figure mode = figure_of_mode(symbolizer_function(report->symbolizer, frame)->key.cpu_mode);
    if (mode)
        row->mode_periods[mode - FIGURE_KERNEL] += weight.period;
    weight_add(&row->self, profile_weigh(report->profile, context, weight));
    add_period(&row->own_cost, weight.period, level_of(report, context));
}

/* `weight` is the tree's, and so has been weighed. */
static void add_to_children(struct report *report, struct report_row *row, u32 context,
                            struct weight weight)
{
    u64 level = level_of(report, context);
    weight_add(&row->children, weight);
    if (report->profile->weighs_latency) {
        row->children_cost.period += period_of_latency(weight.period, level);
        row->children_cost.latency += weight.period;
    } else {
        add_period(&row->children_cost, weight.period, level);
    }
}

static void add_to_total(struct report *report, u32 context, struct weight weight)
{
    weight_add(&report->total, profile_weigh(report->profile, context, weight));
    add_period(&report->total_cost, weight.period, level_of(report, context));
    core_shares_add(&report->cores, report->profile->contexts.items[context].key.part, weight);
}

static void add_samples(struct report *report)
{
    const struct profile *profile = report->profile;
    vec_each (entry, &profile->entries) {
        u32 context = entry->key.context;
        struct report_row *own = NULL;
        if (report_includes(report, context)) {
            u32 frame = names_own_frame(symbolizer_name(report->symbolizer, entry->key.location));
            if ((own = row_of(report, context, frame)))
                add_to_row(report, own, context, frame, entry->weight);
        }
        if (report->options->is_relative
                ? own != NULL
                : profile->contexts.items[context].key.event == report->event)
            add_to_total(report, context, entry->weight);
    }
}

static void chain_node(struct report *report, struct report_row *row, u32 node, bool own)
{
    if (!row)
        return;
    report->earlier_nodes[own].items[node] = row->last_nodes[own];
    row->last_nodes[own] = node + 1;
}

static void add_subtree(struct report *report, u32 root)
{
    const struct call_tree *tree = report->tree;
    u32 context = tree->nodes.items[root].frame;
    for (u32 i = root + 1; i < tree->nodes.items[root].end; i++) {
        const struct tree_node *node = &tree->nodes.items[i];
        if (weight_counts(tree_self(tree, i)))
            chain_node(report, row_of(report, context, node->own_frame), i, true);
        struct report_row *row =
            report->options->with_children ? row_of(report, context, node->frame) : NULL;
        chain_node(report, row, i, false);
        if (!row || i < row->counted_to)
            continue;
        add_to_children(report, row, context, tree_total(tree, i));
        row->counted_to = node->end;
    }
}

static void add_tree(struct report *report)
{
    array_each (chain, report->earlier_nodes)
        vec_reserve(chain, report->tree->nodes.count);
    tree_each_root (root, report->tree)
        if (report_includes(report, report->tree->nodes.items[root].frame))
            add_subtree(report, root);
}

void report_nodes_of(struct report *report, const struct report_row *row, bool own, u32_vec *nodes)
{
    nodes->count = 0;
    for (u32 next = row->last_nodes[own]; next; next = report->earlier_nodes[own].items[next - 1])
        vec_push(nodes, next - 1);
    for (size_t low = 0, high = nodes->count; low + 1 < high; low++) {
        u32 swapped = nodes->items[low];
        nodes->items[low] = nodes->items[--high];
        nodes->items[high] = swapped;
    }
}

static void add_branches(struct report *report)
{
    vec_each (branch, &report->profile->branches) {
        struct subject subject = subject_of(report, branch->key.context, 0);
        struct weight weight = {branch->count, branch->count};
        if (subject.context->key.event != report->event)
            continue;
        subject.frame = names_own_frame(symbolizer_name(report->symbolizer, branch->key.from));
        subject.target_frame = names_own_frame(symbolizer_name(report->symbolizer, branch->key.to));
        subject.branch = branch;
        const struct sample_filter *filter = report->options->filter;
        bool passes = context_group(report, branch->key.context) != FILTERED &&
                      (filter_accepts_function(
                           filter, symbolizer_function(report->symbolizer, subject.frame)) ||
                       filter_accepts_function(
                           filter, symbolizer_function(report->symbolizer, subject.target_frame)));
        if (passes || !report->options->is_relative)
            add_to_total(report, branch->key.context, weight);
        if (!passes)
            continue;
        struct report_row *row =
            add_row(report, branch->key.context, group_of(report, &subject, false), &subject);
        add_to_row(report, row, branch->key.context, subject.frame, weight);
        row->mispredicted += branch->key.mispredicted ? branch->count : 0;
    }
}

static void add_up(struct report *report, struct report_setup setup)
{
    const struct report_options *options = setup.options;
    *report = (struct report){.profile = setup.profile,
                              .symbolizer = setup.symbolizer,
                              .tree = setup.tree,
                              .options = options,
                              .event = setup.event};
    vec_extend_to(&report->context_groups, report->profile->contexts.count);
    if (options->of_branches)
        add_branches(report);
    else
        add_samples(report);
    if (report->tree && !options->of_branches)
        add_tree(report);
    vec_each (row, &report->rows) {
        /* By symbol and line, a sample in inlined code has a row that is in no stack. */
        if (row->children.period < row->self.period) {
            row->children = row->self;
            row->children_cost = row->own_cost;
        }
    }
}

/* The leader gets an empty row wherever only a member has samples. */
static void join_members(struct report *report)
{
    vec_each (member, &report->members) {
        vec_each (theirs, &member->rows) {
            struct report_row wanted = {.key = {group_of(report, &theirs->subject, true),
                                                group_of(report, &theirs->subject, false)}};
            bool is_new;
            struct report_row *row = table_add(&report->rows, wanted.key, &is_new);
            if (is_new)
                row->subject = theirs->subject;
        }
    }
    vec_each (row, &report->rows)
        vec_each (member, &report->members)
            vec_push(&report->peers, report_find_row(member, &row->subject));
}

void report_init(struct report *report, struct report_setup setup)
{
    add_up(report, setup);
    vec_extend_to(&report->members, setup.members ? setup.members->count : 0);
    for (size_t i = 0; setup.members && i < setup.members->count; i++) {
        setup.event = setup.members->items[i];
        add_up(&report->members.items[i], setup);
    }
    join_members(report);
    report_rank(report);
}

static void free_rows(struct report *report)
{
    vec_deinit(&report->ranked);
    vec_deinit(&report->cores);
    table_deinit(&report->rows);
    table_deinit(&report->groups);
    vec_deinit(&report->context_groups);
    vec_deinit(&report->frame_groups);
    vec_deinit(&report->last_rows);
    array_each (chain, report->earlier_nodes)
        vec_deinit(chain);
}

void report_deinit(struct report *report)
{
    vec_each (member, &report->members)
        free_rows(member);
    vec_deinit(&report->members);
    vec_deinit(&report->peers);
    free_rows(report);
}

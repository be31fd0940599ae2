#include "analysis/report.h"

#define FILTERED UINT32_MAX

/* Numbers the distinct values of the keys that are about who ran, or of those that are about code.
 */
static u32 group_of(struct report *report, const struct subject *subject, bool of_context)
{
    const struct sort_order *order = &report->options->order;
    struct group wanted = {0};
    for (size_t i = 0; i < order->count; i++)
        if ((order->keys[i]->scope == KEY_OF_CONTEXT) == of_context)
            memcpy(wanted.key.identities[i], order->keys[i]->value(subject).identity,
                   sizeof(wanted.key.identities[i]));
    const struct group *group = table_get(&report->groups, wanted.key);
    return table_id(&report->groups, group) + 1;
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

bool report_includes(struct report *report, const struct profile_entry *entry)
{
    return context_group(report, entry->key.context) != FILTERED;
}

const struct report_row *report_row_of(struct report *report, const struct profile_entry *entry,
                                       u32 frame)
{
    struct report_row wanted = {
        .key = {context_group(report, entry->key.context), frame_group(report, frame)}};
    return table_find(&report->rows, wanted.key);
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

static struct report_row *charge(struct report *report, const struct profile_entry *entry,
                                 u32 frame)
{
    u32 group = frame_group(report, frame), stamp = table_id(&report->profile->entries, entry) + 1;
    if (group == FILTERED)
        return NULL;
    struct subject subject = subject_of(report, entry->key.context, frame);
    struct report_row *row = add_row(report, entry->key.context, group, &subject);
    if (row->last_entry != stamp)
        weight_add(&row->children, entry->weight);
    row->last_entry = stamp;
    return row;
}

static void add_samples(struct report *report)
{
    const struct profile *profile = report->profile;
    u32_vec frames = {0};
    vec_each (entry, &profile->entries) {
        struct report_row *own = NULL;
        if (report_includes(report, entry)) {
            own = charge(report, entry,
                         names_own_frame(symbolizer_name(report->symbolizer, entry->key.location)));
            if (own)
                weight_add(&own->self, entry->weight);
            if (report->options->with_children)
                profile_expand(profile, report->symbolizer, entry, &frames);
            vec_each (frame, &frames)
                charge(report, entry, *frame);
        }
        if (report->options->is_relative
                ? own != NULL
                : profile->contexts.items[entry->key.context].key.event == report->event)
            weight_add(&report->total, entry->weight);
    }
    vec_deinit(&frames);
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
            weight_add(&report->total, weight);
        if (!passes)
            continue;
        struct report_row *row =
            add_row(report, branch->key.context, group_of(report, &subject, false), &subject);
        weight_add(&row->self, weight);
        row->mispredicted += branch->key.mispredicted ? branch->count : 0;
    }
}

static int compare_cells(struct cell a, struct cell b)
{
    int by_text = strcmp(a.text ? a.text : "", b.text ? b.text : "");
    return by_text ? by_text : COMPARE(a.number, b.number);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct report *report = context;
    const struct report_row *a = *(const struct report_row *const *)left;
    const struct report_row *b = *(const struct report_row *const *)right;
    int order = COMPARE(report_rank_of(report, b).period, report_rank_of(report, a).period);
    order = order
                ? order
                : COMPARE(b->children.period + b->self.period, a->children.period + a->self.period);
    for (size_t i = 0; !order && i < report->options->order.count; i++) {
        const struct sort_key *key = report->options->order.keys[i];
        order = compare_cells(key->value(&a->subject), key->value(&b->subject));
    }
    return order ? order : COMPARE(a, b);
}

void report_build(struct report *report, const struct profile *profile,
                  struct symbolizer *symbolizer, const struct report_options *options, u32 event)
{
    *report = (struct report){
        .profile = profile, .symbolizer = symbolizer, .options = options, .event = event};
    vec_extend_to(&report->context_groups, profile->contexts.count);
    if (options->of_branches)
        add_branches(report);
    else
        add_samples(report);
    vec_each (row, &report->rows)
        if (report_percent(report, report_rank_of(report, row)) >= options->percent_limit)
            vec_push(&report->ranked, row);
    if (report->ranked.count)
        qsort_r(report->ranked.items, report->ranked.count, sizeof(void *), compare_rows, report);
}

void report_deinit(struct report *report)
{
    vec_deinit(&report->ranked);
    table_deinit(&report->rows);
    table_deinit(&report->groups);
    vec_deinit(&report->context_groups);
    vec_deinit(&report->frame_groups);
}

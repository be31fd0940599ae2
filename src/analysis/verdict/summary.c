#include "analysis/verdict/summary.h"

#include "analysis/code/source_text.h"
#include "analysis/stacks/call_graph.h"
#include "base/text.h"
#include "event/waiting.h"

#define SMALLEST_PERCENT 0.5
/* A path is followed for as long as it explains this much of its function. */
#define SMALLEST_PATH_PERCENT 10.0

static void rank_by(struct report *report, struct report_setup setup,
                    struct report_options *options, const char *keys)
{
    options->percent_limit = SMALLEST_PERCENT;
    error_destroy(sort_order_parse(&options->order, keys));
    setup.options = options;
    report_init(report, setup);
}

static void follow_heaviest(struct hot_function *hot, const graph_nodes *nodes,
                            const struct symbolizer *symbolizer)
{
    for (u32 depth = 1; depth < nodes->count && nodes->items[depth].depth == depth; depth++) {
        const struct graph_node *node = &nodes->items[depth];
        double share = percent_of(node->weight.period, nodes->items[0].weight.period);
        if (depth > 1 && share < SMALLEST_PATH_PERCENT)
            break;
        vec_push(&hot->callers, node->function);
        hot->path_percent = share;
        if (text_equal(symbolizer->functions.items[node->function].name, "main"))
            break;
    }
    /* What comes before the user's first function says nothing. */
    enum script_rank highest = RANK_STANDARD;
    for (size_t count = hot->callers.count; count; count--) {
        const struct function *caller = &symbolizer->functions.items[hot->callers.items[count - 1]];
        if (script_rank_of(caller) <= highest || !module_is_vm(caller->module))
            continue;
        highest = script_rank_of(caller);
        hot->callers.count = count;
    }
    while (hot->callers.count) {
        const struct function *last = &symbolizer->functions.items[*vec_last(&hot->callers)];
        if (script_rank_of(last) >= RANK_PACKAGE)
            break;
        if (!function_is_start(last) && (function_is_kernel(last) || !function_is_library(last)))
            break;
        hot->callers.count--;
    }
}

static void find_functions(struct summary *summary, struct report *report)
{
    static const struct graph_options callers = {
        .from_own_frame = true, .folds_recursion = true, .parent_limit = 1};
    graph_nodes nodes = {0};
    for (size_t i = 0; i < MIN(report->ranked.count, SUMMARY_FUNCTIONS); i++) {
        const struct report_row *row = report->ranked.items[i];
        struct hot_function hot = {
            .function = report->symbolizer->frames.items[row->subject.frame].function,
            .percent = report_percent(report, row->self)};
        const struct module *module = report->symbolizer->functions.items[hot.function].module;
        hot.is_gap = !row->self.samples || (module && module->wait_code);
        call_graph_of(report, row, &callers, &nodes);
        follow_heaviest(&hot, &nodes, report->symbolizer);
        vec_push(&summary->functions, hot);
    }
    vec_deinit(&nodes);
}

static void read_source(struct hot_line *hot, const struct module *module, string_vec *caveats)
{
    struct source_files files;
    source_files_init(&files, NULL);
    const struct source_file *file = source_files_get(&files, hot->file, module);
    const char *text = source_file_line(file, hot->line);
    if (text && (module->identity.mtime || module_is_script(module)))
        hot->text = xstrdup(text + strspn(text, " "));
    if (file->has_changed && !string_vec_contains(caveats, file->problem))
        vec_push(caveats, xstrdup(file->problem));
    source_files_deinit(&files);
}

static void find_lines(struct summary *summary, const struct report *report, string_vec *caveats)
{
    vec_each (row, &report->ranked) {
        /* After the frame that a sample is charged to comes the innermost, whose line it is. */
        u32 innermost = (*row)->subject.frame + 1;
        const struct named_frame *frame = &report->symbolizer->frames.items[innermost];
        if (!frame->file || !frame->line || summary->lines.count == SUMMARY_LINES)
            continue;
        struct hot_line hot = {frame->file, frame->line, frame->function,
                               report_percent(report, (*row)->self), NULL};
        read_source(&hot, symbolizer_function(report->symbolizer, innermost)->module, caveats);
        vec_push(&summary->lines, hot);
    }
}

/* A script's time is mostly in what its lines call. Returns false if most is not a script's. */
static bool find_script_lines(struct summary *summary, const struct selection *selection,
                              string_vec *caveats)
{
    script_shares shares = {0};
    u64 all = script_shares_by_line(selection, EVERY_FUNCTION, &shares);
    bool is_most = script_shares_sum(&shares) > all / 2;
    vec_each (share, &shares) {
        const struct named_frame *frame = &selection->symbolizer->frames.items[share->frame];
        struct hot_line hot = {frame->file, frame->line, frame->function,
                               percent_of(share->period, summary->total.period), NULL};
        if (!is_most || !hot.line || hot.percent < SMALLEST_PERCENT ||
            summary->lines.count == SUMMARY_LINES)
            continue;
        read_source(&hot, symbolizer_function(selection->symbolizer, share->frame)->module,
                    caveats);
        vec_push(&summary->lines, hot);
    }
    table_deinit(&shares);
    return is_most;
}

static int compare_places(const void *left, const void *right)
{
    return COMPARE(((const struct place *)right)->time, ((const struct place *)left)->time);
}

static int compare_groups(const void *left, const void *right)
{
    return COMPARE(((const struct process_group *)right)->ran,
                   ((const struct process_group *)left)->ran);
}

/* A process is known by the last command line of its first thread. */
static struct process_group *group_of(struct summary *summary, const struct life *life)
{
    const struct life *first = table_find(&summary->inquiry.history->lives, life->pid);
    return table_get(&summary->processes, first && first->command ? first->command : life->command);
}

static void list_processes(struct summary *summary)
{
    const struct history *history = summary->inquiry.history;
    VEC(const char *) commands = {0};
    vec_each (life, &history->lives) {
        if (!life->segments.count || !life->command)
            continue;
        struct process_group *group = group_of(summary, life);
        group->processes += life->key == life->pid;
        summary->process_count += life->key == life->pid;
        group->threads++;
        group->ran += life->ran;
    }
    vec_each (charge, &summary->inquiry.charges)
        if (history->lives.items[charge->life].command)
            group_of(summary, &history->lives.items[charge->life])->charged += charge->time;
    vec_sort(&summary->processes, compare_groups);
    vec_each (group, &summary->processes)
        vec_push(&commands, group->key);
    for (size_t i = 0; i < MIN(commands.count, SUMMARY_PROCESSES); i++)
        summary->processes.items[i].brief =
            command_in_brief(commands.items[i], commands.items, commands.count);
    vec_deinit(&commands);
}

static void judge(struct summary *summary, const struct recording *recording,
                  struct profile *profile, struct symbolizer *symbolizer, string_vec *caveats)
{
    const struct inquiry *inquiry = &summary->inquiry;
    inquiry_init(&summary->inquiry, recording, profile, symbolizer);
    call_study_init(&summary->calls, &summary->inquiry, recording, summary->choice, caveats);
    if (call_choice_is_made(summary->choice))
        return;
    if (!recording->calls.method)
        bursts_find(&summary->bursts, &summary->inquiry, recording);
    summary->has_verdict = evidence_gather(&summary->evidence, &summary->inquiry, recording);
    summary->bound = summary->has_verdict ? bound_of(&summary->evidence) : BOUND_UNKNOWN;
    cause_find(&summary->cause, &summary->inquiry, recording, &summary->evidence, summary->bound);
    char *caveat = summary->cause.is_found
                       ? causes_caveat(&inquiry->wakers, 0, inquiry->divided, inquiry->whole)
                       : NULL;
    if (caveat)
        vec_push(caveats, caveat);
    list_processes(summary);
    vec_each (place, &inquiry->places.all)
        vec_push(&summary->waits, *place);
    vec_sort(&summary->waits, compare_places);
    vec_each (place, &summary->waits) {
        if (!bound_is_about(summary->bound, place->key.kind))
            continue;
        struct place chief = *place;
        memmove(summary->waits.items + 1, summary->waits.items,
                (size_t)(place - summary->waits.items) * sizeof(*place));
        summary->waits.items[0] = chief;
        break;
    }
}

void summary_build(struct summary *summary, const struct recording *recording,
                   struct profile *profile, struct symbolizer *symbolizer,
                   const struct sample_filter *filter, string_vec *caveats)
{
    struct report_options options = {.filter = filter};
    struct call_tree tree;
    call_tree_build(&tree, profile, symbolizer, false);
    *summary = (struct summary){.event = profile_first_event(profile), .choice = &filter->calls};
    if (event_is_waiting(&recording->events.events.items[summary->event]))
        summary->event = 0;
    judge(summary, recording, profile, symbolizer, caveats);
    struct report_setup setup = {
        .profile = profile, .symbolizer = symbolizer, .tree = &tree, .event = summary->event};
    struct report report;
    rank_by(&report, setup, &options, "symbol");
    summary->total = report.total;
    summary->cores = report.cores;
    report.cores = (core_shares){0};
    find_functions(summary, &report);
    report_deinit(&report);
    call_tree_deinit(&tree);
    struct selection selection = {profile, symbolizer,     &recording->events,
                                  filter,  summary->event, false};
    summary->runtime = runtime_time_of(&selection);
    summary->has_script_lines =
        profile_has_scripts(profile) && find_script_lines(summary, &selection, caveats);
    if (summary->has_script_lines)
        return;
    setup.tree = NULL;
    rank_by(&report, setup, &options, "srcline");
    find_lines(summary, &report, caveats);
    report_deinit(&report);
}

void summary_deinit(struct summary *summary)
{
    vec_each (function, &summary->functions)
        vec_deinit(&function->callers);
    vec_each (line, &summary->lines)
        free(line->text);
    vec_deinit(&summary->functions);
    vec_deinit(&summary->lines);
    vec_deinit(&summary->cores);
    vec_deinit(&summary->waits);
    vec_each (group, &summary->processes)
        free(group->brief);
    table_deinit(&summary->processes);
    bursts_deinit(&summary->bursts);
    call_study_deinit(&summary->calls);
    cause_deinit(&summary->cause);
    inquiry_deinit(&summary->inquiry);
    findings_deinit(&summary->evidence.findings);
}

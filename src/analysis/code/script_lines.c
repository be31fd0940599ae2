#include "analysis/code/script_lines.h"

#include "analysis/stacks/scripts.h"

struct costed_line {
    u32 key;
    u32 last_entry; /* that has counted it, plus one: a recursion counts once */
    u32 callee;
    u64 in_callee;
    size_t weights; /* where its own start */
};

struct line_call {
    struct {
        u32 line, callee;
    } key;
    u64 period;
};

struct weighing {
    struct annotation *annotation;
    const struct annotator *annotator;
    TABLE(struct costed_line) lines;
    TABLE(struct line_call) calls;
    VEC(struct weight) weights;
    u32_vec stack;
};

static struct costed_line *line_for(struct weighing *weighing, u32 number)
{
    bool is_new;
    struct costed_line *line = table_add(&weighing->lines, number, &is_new);
    if (is_new) {
        *line = (struct costed_line){number, 0, NO_CALLEE, 0, weighing->weights.count};
        vec_extend_to(&weighing->weights, line->weights + weighing->annotation->columns.count);
    }
    return line;
}

static void add_call(struct weighing *weighing, struct costed_line *line, u32 callee, u64 period)
{
    struct line_call wanted = {.key = {line->key, callee}};
    u64 sum = table_get(&weighing->calls, wanted.key)->period += period;
    line->callee = sum > line->in_callee ? callee : line->callee;
    line->in_callee = MAX(line->in_callee, sum);
}

static void add_entry(struct weighing *weighing, const struct profile_entry *entry, u32 column)
{
    struct annotation *annotation = weighing->annotation;
    const struct profile *profile = weighing->annotator->profile;
    struct symbolizer *symbolizer = weighing->annotator->symbolizer;
    u32_vec *stack = &weighing->stack;
    u32 mark = table_id(&profile->entries, entry) + 1, callee = NO_CALLEE;
    bool is_counted = false;
    script_list_stack(profile, entry, stack);
    for (size_t at = 0; (at = script_find(symbolizer, stack, at, RANK_NONE)) < stack->count; at++) {
        u32 own = names_own_frame(symbolizer_name(symbolizer, stack->items[at]));
        struct named_frame frame = symbolizer->frames.items[own];
        u32 called = callee;
        callee = frame.function;
        if (frame.function != annotation->site.function)
            continue;
        struct costed_line *line = line_for(weighing, frame.line);
        struct weight *weights = &weighing->weights.items[line->weights + column];
        if (!at) {
            weight_add(&weights[0], entry->weight);
            weight_add(&annotation->columns.items[column].own, entry->weight);
        }
        if (line->last_entry != mark)
            weight_add(&weights[1], entry->weight);
        if (!is_counted)
            weight_add(&annotation->columns.items[column + 1].own, entry->weight);
        if (called != NO_CALLEE && called != frame.function)
            add_call(weighing, line, called, entry->weight.period);
        line->last_entry = mark;
        is_counted = true;
    }
}

static int compare_lines(const void *left, const void *right)
{
    return COMPARE(((const struct costed_line *)left)->key,
                   ((const struct costed_line *)right)->key);
}

void script_lines_weigh(struct annotation *annotation, const struct annotator *annotator,
                        const u32 *places)
{
    struct weighing weighing = {.annotation = annotation, .annotator = annotator};
    vec_each (entry, &annotator->profile->entries) {
        const struct context *context = &annotator->profile->contexts.items[entry->key.context];
        if (entry->weight.samples && filter_accepts_context(annotator->filter, context))
            add_entry(&weighing, entry, places[context->key.event]);
    }
    vec_sort(&weighing.lines, compare_lines);
    annotation->script_lines.count = 0;
    vec_each (line, &weighing.lines) {
        vec_push(&annotation->script_lines, (struct script_line){line->key, line->callee});
        for (size_t i = 0; i < annotation->columns.count; i++)
            vec_push(&annotation->weights, weighing.weights.items[line->weights + i]);
    }
    table_deinit(&weighing.lines);
    table_deinit(&weighing.calls);
    vec_deinit(&weighing.weights);
    vec_deinit(&weighing.stack);
}

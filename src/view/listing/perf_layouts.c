#include "view/listing/perf_layouts.h"

#include <inttypes.h>

#include "base/printable.h"
#include "view/colour.h"
#include "view/report/preamble.h"

#define TAB_STOP 8
#define BYTES_WIDTH 24
#define SUMMARY_RULE 46

struct line_cost {
    struct {
        const char *file;
        u64 line;
    } key;
    u32 index; /* among the lines, before they are sorted */
    double first_share;
};

static const struct source_frame *place_of(const struct annotation *annotation, u32 index)
{
    const struct annotated *line = &annotation->instructions.items[index];
    const struct source_frame *frame =
        line->frame_count ? &annotation->frames.items[line->first_frame] : NULL;
    return frame && frame->file && frame->line ? frame : NULL;
}

/* Whether an instruction has a line, and another than `*last`, which it then becomes. */
static bool starts_line(const struct annotation *annotation, u32 index,
                        const struct source_frame **last)
{
    const struct source_frame *place = place_of(annotation, index);
    if (!place || (*last && (*last)->file == place->file && (*last)->line == place->line))
        return false;
    *last = place;
    return true;
}

/* NULL unless a new line starts at the instruction, and its text is wanted and at hand. */
static const char *new_source(const struct perf_listing *view, u32 index,
                              const struct source_frame **last)
{
    if (!view->listing->style->shows_source || !starts_line(view->listing->annotation, index, last))
        return NULL;
    const char *text = listing_source_line(view->listing, (*last)->file, (*last)->line);
    return text ? text + strspn(text, " ") : NULL;
}

static double heat_of(const struct perf_listing *view, u32 index)
{
    const struct weight *weights = annotation_weights(view->listing->annotation, index);
    double heat = 0;
    vec_each (column, &view->columns)
        heat = MAX(heat, listing_share(view->listing, weights[*column], *column));
    return heat;
}

static void put_cost(buffer *line, const struct perf_listing *view, u32 index, u32 column,
                     int width)
{
    struct weight weight = annotation_weights(view->listing->annotation, index)[column];
    const char *colour =
        view->has_colour ? heat_colour(listing_share(view->listing, weight, column)) : "";
    buffer_text(line, colour);
    listing_put_weight(line, view->listing, weight, column, width);
    buffer_text(line, *colour ? COLOUR_END : "");
}

static const struct event_column *column_at(const struct perf_listing *view, size_t place)
{
    return &view->listing->annotation->columns.items[view->columns.items[place]];
}

static void put_events(buffer *line, const struct perf_listing *view)
{
    buffer_text(line, view->columns.count > 1 ? "anon group { " : "");
    for (size_t i = 0; i < view->columns.count; i++) {
        buffer_text(line, i ? ", " : "");
        printable_put(line, view->events->events.items[column_at(view, i)->event].name);
    }
    buffer_text(line, view->columns.count > 1 ? " }" : "");
}

static void put_percent_type(buffer *line, const struct listing_style *style)
{
    buffer_printf(line, "percent: %s %s", style->is_global ? "global" : "local",
                  style->counts_hits ? "hits" : "period");
}

static void put_bytes(buffer *line, const struct perf_listing *view, const struct annotated *own)
{
    const struct annotation *annotation = view->listing->annotation;
    const u8 *bytes = annotation->code + (own->address - annotation->instructions.items[0].address);
    size_t size = own->instruction.size;
    if (!view->listing->style->shows_bytes)
        return;
    for (size_t i = 0; i < size; i++)
        buffer_printf(line, "%02x ", bytes[i]);
    buffer_fill(line, ' ', BYTES_WIDTH - MIN(3 * size, BYTES_WIDTH));
}

/* objdump puts no blank after a comma in x86's operands. */
static void put_text(buffer *line, const struct perf_listing *view, const char *text)
{
    AUTO_BUFFER tight = {0};
    for (const char *at = text; *at; at++)
        if (*at != ' ' || at == text || at[-1] != ',' || view->spaces_operands)
            buffer_u8(&tight, (u8)*at);
    printable_put(line, buffer_as_text(&tight));
}

static u64 offset_of(const struct annotation *annotation, u32 index)
{
    return annotation->instructions.items[index].address -
           annotation->instructions.items[0].address;
}

static const char *own_name(const struct annotation *annotation)
{
    return annotation->host ? annotation->host : annotation->name;
}

static void put_symbol_line(buffer *line, const struct annotation *annotation)
{
    buffer_printf(line, "%016" PRIx64 " <", annotation->instructions.items[0].address);
    printable_put(line, own_name(annotation));
    buffer_text(line, ">:");
}

static void put_place(buffer *line, const struct perf_listing *view, const char *file, u64 number)
{
    printable_put(line, listing_file_label(view->listing->style, file));
    buffer_printf(line, ":%" PRIu64, number);
}

static int compare_lines(const void *left, const void *right)
{
    const struct line_cost *a = left, *b = right;
    return a->first_share != b->first_share ? COMPARE(b->first_share, a->first_share)
                                            : COMPARE(a->index, b->index);
}

static bool print_line_cost(struct out *out, const struct perf_listing *view,
                            const struct line_cost *cost, const double *shares)
{
    double heat = 0;
    for (size_t i = 0; i < view->columns.count; i++)
        heat = MAX(heat, shares[i]);
    if (heat <= WARM_PERCENT)
        return false;
    for (size_t i = 0; i < view->columns.count; i++)
        buffer_printf(&out->text, " %7.2f", shares[i]);
    buffer_u8(&out->text, ' ');
    put_place(&out->text, view, cost->key.file, cost->key.line);
    out_newline(out);
    return true;
}

static void print_line_costs(struct out *out, const struct perf_listing *view)
{
    const struct annotation *annotation = view->listing->annotation;
    size_t count = view->columns.count;
    TABLE(struct line_cost) costs = {0};
    AUTO_FREE double *shares = xzalloc(annotation->instructions.count * count, sizeof(*shares));
    bool has_any = false;
    for (u32 index = 0; index < annotation->instructions.count; index++) {
        const struct source_frame *place = place_of(annotation, index);
        if (!place)
            continue;
        struct line_cost wanted = {.key = {place->file, place->line}};
        struct line_cost *cost = table_get(&costs, wanted.key);
        cost->index = table_id(&costs, cost);
        for (size_t i = 0; i < count; i++)
            shares[cost->index * count + i] += listing_share(
                view->listing, annotation_weights(annotation, index)[view->columns.items[i]],
                view->columns.items[i]);
        cost->first_share = shares[cost->index * count];
    }
    vec_sort(&costs, compare_lines);
    vec_each (cost, &costs)
        has_any |= print_line_cost(out, view, cost, &shares[cost->index * count]);
    if (!has_any)
        out_line(out, " Nothing higher than %.1f%%", WARM_PERCENT);
    table_deinit(&costs);
}

static void print_summary(struct out *out, const struct perf_listing *view)
{
    buffer_text(&out->text, "\nSorted summary for file ");
    printable_put(&out->text, view->listing->annotation->site.module->path);
    out_newline(out);
    buffer_fill(&out->text, '-', SUMMARY_RULE);
    out_line(out, "\n");
    print_line_costs(out, view);
}

static int plain_margin(const struct perf_listing *view)
{
    return listing_cost_width(view->listing->style) * (int)view->columns.count;
}

static void print_plain_heading(struct out *out, const struct perf_listing *view)
{
    const struct listing_style *style = view->listing->style;
    const struct module *module = view->listing->annotation->site.module;
    size_t start = out->text.count;
    buffer_printf(&out->text, " %-*s|\tSource code & Disassembly of ", plain_margin(view),
                  listing_cost_heading(style));
    printable_put(&out->text, style->shows_full_paths ? module->path : module->label);
    buffer_text(&out->text, " for ");
    put_events(&out->text, view);
    buffer_printf(&out->text, " (%" PRIu64 " samples, ", column_at(view, 0)->own.samples);
    put_percent_type(&out->text, style);
    buffer_text(&out->text, ")\n");
    buffer_fill(&out->text, '-', out->text.count - start + 4);
    out_newline(out);
}

static buffer *begin_plain_source(struct out *out, const struct perf_listing *view, u32 number)
{
    buffer_printf(&out->text, "%*s : %-4u ", plain_margin(view), "", number);
    return &out->text;
}

static void put_plain_instruction(buffer *line, const struct perf_listing *view, u32 index)
{
    const struct annotation *annotation = view->listing->annotation;
    const struct annotated *own = &annotation->instructions.items[index];
    vec_each (column, &view->columns) {
        buffer_u8(line, ' ');
        put_cost(line, view, index, *column, listing_cost_width(view->listing->style) - 1);
    }
    buffer_text(line, " :   ");
    size_t start = line->count;
    buffer_printf(line, "%" PRIx64 ":", own->address);
    buffer_fill(line, ' ', TAB_STOP - (line->count - start) % TAB_STOP);
    put_bytes(line, view, own);
    put_text(line, view, own->text);
    if (!own->target_name && own->jump == NO_INSTRUCTION)
        return;
    buffer_text(line, " <");
    printable_put(line, own->target_name ? own->target_name : own_name(annotation));
    if (!own->target_name && own->jump)
        buffer_printf(line, "+0x%" PRIx64, offset_of(annotation, own->jump));
    buffer_u8(line, '>');
}

void perf_listing_print_plain(struct out *out, const struct perf_listing *view)
{
    const struct annotation *annotation = view->listing->annotation;
    const struct source_frame *last = NULL, *last_named = NULL, *first = place_of(annotation, 0);
    if (view->sums_lines)
        print_summary(out, view);
    print_plain_heading(out, view);
    out_line(out, "%*s :", plain_margin(view), "");
    put_symbol_line(begin_plain_source(out, view, first ? first->line : 0), annotation);
    out_newline(out);
    printable_put(begin_plain_source(out, view, first ? first->line : 0), annotation->name);
    out_line(out, "():");
    for (u32 index = 0; index < annotation->instructions.count; index++) {
        if (!annotation->instructions.items[index].is_shown)
            continue;
        const char *source = new_source(view, index, &last);
        if (source) {
            printable_put(begin_plain_source(out, view, last->line), source);
            out_newline(out);
        }
        put_plain_instruction(&out->text, view, index);
        if (view->sums_lines && heat_of(view, index) > WARM_PERCENT &&
            starts_line(annotation, index, &last_named)) {
            buffer_text(&out->text, " // ");
            put_place(&out->text, view, last_named->file, last_named->line);
        }
        out_newline(out);
    }
}

struct screen_layout {
    int cost_width, label_width, name_width;
    size_t margin; /* up to the source */
    bool *is_target;
};

static struct screen_layout lay_out_screen(const struct perf_listing *view)
{
    const struct annotation *annotation = view->listing->annotation;
    struct screen_layout layout = {
        .cost_width = view->listing->style->shows_period ? 11 : 6,
        .label_width = (67 - __builtin_clzll(annotation->symbol.size | 1)) / 4,
        .is_target = xzalloc(annotation->instructions.count, sizeof(bool))};
    vec_each (own, &annotation->instructions) {
        layout.name_width = MAX(layout.name_width, (int)strcspn(own->text, " "));
        if (own->jump != NO_INSTRUCTION)
            layout.is_target[own->jump] = true;
    }
    layout.margin =
        (size_t)(layout.cost_width + 1) * view->columns.count + (size_t)layout.label_width + 3;
    return layout;
}

static void print_screen_heading(struct out *out, const struct perf_listing *view)
{
    const struct annotation *annotation = view->listing->annotation;
    const struct perf_event_attr *attr =
        &view->events->events.items[column_at(view, 0)->event].attr;
    u64 samples = 0;
    for (size_t i = 0; i < view->columns.count; i++)
        samples += column_at(view, i)->own.samples;
    buffer_text(&out->text, "Samples: ");
    rough_count_put(&out->text, samples);
    buffer_text(&out->text, view->columns.count > 1 ? " of events '" : " of event '");
    put_events(&out->text, view);
    buffer_text(&out->text, "',");
    if (attr->freq)
        buffer_printf(&out->text, " %llu Hz,", attr->sample_freq);
    buffer_printf(&out->text, " Event count (approx.): %" PRIu64 ", [",
                  column_at(view, 0)->own.period);
    put_percent_type(&out->text, view->listing->style);
    out_line(out, "]");
    printable_put(&out->text, annotation->name);
    buffer_text(&out->text, "() ");
    printable_put(&out->text, annotation->site.module->path);
    out_line(out, "\n%s", listing_cost_heading(view->listing->style));
}

static const char *arrow_of(const struct annotated *own, u32 index)
{
    if (own->jump != NO_INSTRUCTION)
        return own->jump > index ? "↓ " : "↑ ";
    if (own->instruction.flow == FLOW_RETURN)
        return "← ";
    return own->instruction.flow == FLOW_CALL || own->instruction.target ? "→ " : "  ";
}

/* A target that is the last operand gives way to its label or its name. */
static void put_screen_operands(buffer *line, const struct perf_listing *view,
                                const struct annotated *own, const char *operands)
{
    const char *last = strrchr(operands, ' ');
    bool is_named = own->jump != NO_INSTRUCTION || (own->target_name && own->instruction.target);
    AUTO_FREE char *kept = xstrndup(operands, !is_named ? strlen(operands)
                                              : last    ? (size_t)(last + 1 - operands)
                                                        : 0);
    put_text(line, view, kept);
    if (own->jump != NO_INSTRUCTION) {
        buffer_printf(line, "%" PRIx64, offset_of(view->listing->annotation, own->jump));
    } else if (own->target_name) {
        buffer_text(line, is_named ? "" : " # ");
        printable_put(line, own->target_name);
    }
}

static void put_screen_instruction(buffer *line, const struct perf_listing *view,
                                   const struct screen_layout *layout, u32 index)
{
    const struct annotation *annotation = view->listing->annotation;
    const struct annotated *own = &annotation->instructions.items[index];
    const char *operands = own->text + strcspn(own->text, " ");
    AUTO_FREE char *name = xstrndup(own->text, (size_t)(operands - own->text));
    vec_each (column, &view->columns) {
        if (heat_of(view, index) > 0)
            put_cost(line, view, index, *column, layout->cost_width);
        else
            buffer_fill(line, ' ', (size_t)layout->cost_width);
        buffer_u8(line, ' ');
    }
    if (layout->is_target[index])
        buffer_printf(line, " %*" PRIx64 ": ", layout->label_width, offset_of(annotation, index));
    else
        buffer_fill(line, ' ', (size_t)layout->label_width + 3);
    buffer_text(line, arrow_of(own, index));
    put_bytes(line, view, own);
    printable_put_padded(line, name, *operands ? -layout->name_width - 1 : 0);
    put_screen_operands(line, view, own, operands + strspn(operands, " "));
}

void perf_listing_print_screen(struct out *out, const struct perf_listing *view)
{
    const struct annotation *annotation = view->listing->annotation;
    struct screen_layout layout = lay_out_screen(view);
    const struct source_frame *last = NULL;
    print_screen_heading(out, view);
    buffer_fill(&out->text, ' ', layout.margin);
    put_symbol_line(&out->text, annotation);
    out_newline(out);
    for (u32 index = 0; index < annotation->instructions.count; index++) {
        if (!annotation->instructions.items[index].is_shown)
            continue;
        const char *source = new_source(view, index, &last);
        if (source) {
            buffer_fill(&out->text, ' ', layout.margin);
            printable_put(&out->text, source);
            out_newline(out);
        }
        put_screen_instruction(&out->text, view, &layout, index);
        out_newline(out);
    }
    free(layout.is_target);
}

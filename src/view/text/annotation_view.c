#include "view/text/annotation_view.h"

#include <inttypes.h>

#include "base/printable.h"
#include "view/colour.h"
#include "view/names.h"

#define PERCENT_DECIMALS 4
#define NAME_WIDTH 200

static const char *event_of(const struct evlist *events, const struct event_column *column)
{
    return events->events.items[column->event].name;
}

void annotation_put_title(buffer *line, const struct annotation *annotation,
                          const struct evlist *events, size_t name_width)
{
    brief_name_put(line, annotation->name, name_width);
    if (annotation->host) {
        buffer_text(line, ", inlined in ");
        brief_name_put(line, annotation->host, name_width);
    }
    buffer_text(line, annotation->host ? ", in " : " in ");
    printable_put(line, annotation->site.module->label);
    vec_each (column, &annotation->columns) {
        if (column->is_total) {
            buffer_printf(line, ", %.2f%% with all that it calls",
                          percent_of(column->own.period, column->whole.period));
            continue;
        }
        buffer_printf(line, "%s %.2f%% of ", column == annotation->columns.items ? ":" : ",",
                      percent_of(column->own.period, column->whole.period));
        printable_put(line, event_of(events, column));
        buffer_printf(line, " (%" PRIu64 " samples)", column->own.samples);
    }
}

static void print_heading(struct out *out, const struct listing *listing,
                          const struct evlist *events)
{
    const struct annotation *annotation = listing->annotation;
    const struct listing_style *style = listing->style;
    annotation_put_title(&out->text, annotation, events, NAME_WIDTH);
    out_newline(out);
    if (annotation->skid_note)
        out_line(out, "Note: %s", annotation->skid_note);
    buffer_u8(&out->text, '\n');
    if (annotation->is_script)
        vec_each (column, &annotation->columns)
            buffer_printf(&out->text, "%*s", listing_cost_width(style),
                          column->is_total ? "Total" : "Self");
    else
        buffer_printf(&out->text, "%*s", listing_cost_width(style) * (int)annotation->columns.count,
                      listing_cost_heading(style));
    buffer_printf(&out->text, " | %s of ",
                  style->only_lines || annotation->is_script ? "Source code"
                  : style->shows_source                      ? "Source code & Disassembly"
                                                             : "Disassembly");
    printable_put(&out->text, annotation->is_script || style->shows_full_paths
                                  ? annotation->site.module->path
                                  : annotation->site.module->label);
    vec_each (column, &annotation->columns) {
        if (column->is_total)
            continue;
        buffer_text(&out->text, column == annotation->columns.items ? " for " : ", ");
        printable_put(&out->text, event_of(events, column));
    }
    out_line(out, " (percent: %s %s)", style->is_global ? "global" : "local",
             style->counts_hits ? "hits" : "period");
    buffer_fill(&out->text, '-', 79);
    out_newline(out);
}

void annotation_print_text(struct out *out, const struct listing *listing,
                           const struct evlist *events, bool has_colour)
{
    print_heading(out, listing, events);
    for (size_t i = 0; i < listing->rows.count; i++) {
        const struct listing_row *row = &listing->rows.items[i];
        for (size_t column = 0; column < listing->annotation->columns.count; column++) {
            const char *colour = has_colour ? heat_colour(listing_percent(listing, i, column)) : "";
            buffer_text(&out->text, colour);
            listing_put_cost(&out->text, listing, i, column);
            buffer_text(&out->text, *colour ? COLOUR_END : "");
        }
        bool is_aside = has_colour && !row->has_cost;
        buffer_printf(&out->text, " :%s%s", *row->text ? "  " : "", is_aside ? COLOUR_ASIDE : "");
        printable_put(&out->text, row->text);
        out_line(out, "%s", is_aside ? COLOUR_END : "");
    }
    out_newline(out);
}

/* A script's total goes into the object of its event. */
static void put_cost(struct json *json, const struct annotation *annotation,
                     const struct evlist *events, size_t index, double percent,
                     struct weight weight)
{
    const struct event_column *column = &annotation->columns.items[index];
    if (!column->is_total)
        json_open(json, event_of(events, column), '{');
    json_number(json, column->is_total ? "total_percent" : "percent", percent, PERCENT_DECIMALS);
    json_integer(json, column->is_total ? "total_samples" : "samples", weight.samples);
    json_integer(json, column->is_total ? "total_period" : "period", weight.period);
    if (column->is_total || !annotation->is_script)
        json_close(json, '}');
}

/* An object that is keyed by event. */
static void put_costs(struct json *json, const struct listing *listing, const struct evlist *events,
                      u32 first, u32 last)
{
    const struct annotation *annotation = listing->annotation;
    json_open(json, "events", '{');
    for (size_t i = 0; i < annotation->columns.count; i++) {
        struct weight weight = annotation_sum(annotation, i, first, last);
        put_cost(json, annotation, events, i, listing_share(listing, weight, i), weight);
    }
    json_close(json, '}');
}

/* As text, since many readers of JSON keep only 53 bits of a number. */
static void put_address(struct json *json, const char *key, u64 address)
{
    AUTO_FREE char *text = address ? xasprintf("0x%" PRIx64, address) : NULL;
    json_string(json, key, text);
}

static void put_source(struct json *json, struct listing *listing, const struct annotated *line)
{
    json_open(json, "source", '[');
    for (u32 i = 0; i < line->frame_count; i++) {
        const struct source_frame *frame =
            &listing->annotation->frames.items[line->first_frame + i];
        json_open(json, NULL, '{');
        json_string(json, "symbol", frame->function);
        json_string(json, "file", frame->file);
        json_integer(json, "line", frame->line);
        json_string(json, "text",
                    frame->file && listing->style->shows_source
                        ? listing_source_line(listing, frame->file, frame->line)
                        : NULL);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void put_instruction(struct json *json, struct listing *listing, const struct evlist *events,
                            u32 index)
{
    const struct annotation *annotation = listing->annotation;
    const struct annotated *line = &annotation->instructions.items[index];
    AUTO_BUFFER bytes = {0};
    for (size_t i = 0; i < line->instruction.size; i++)
        buffer_printf(
            &bytes, "%02x",
            annotation->code[line->address - annotation->instructions.items[0].address + i]);
    json_open(json, NULL, '{');
    put_address(json, "address", line->address);
    json_string(json, "bytes", buffer_as_text(&bytes));
    json_string(json, "text", line->text);
    put_address(json, "target", line->instruction.target);
    json_string(json, "target_symbol", line->target_name);
    put_costs(json, listing, events, index, index);
    put_source(json, listing, line);
    json_close(json, '}');
}

static void put_script(struct json *json, struct listing *listing, const struct evlist *events)
{
    const struct annotation *annotation = listing->annotation;
    const char *file = annotation->site.module->path;
    json_string(json, "file", file);
    json_integer(json, "first_line", annotation->first_line);
    json_open(json, "lines", '[');
    for (size_t row = 0; row < listing->rows.count; row++) {
        u32 number = listing->rows.items[row].instruction;
        if (listing->rows.items[row].kind != LISTING_SOURCE)
            continue;
        json_open(json, NULL, '{');
        json_integer(json, "line", number);
        json_string(json, "text",
                    listing->style->shows_source ? listing_source_line(listing, file, number)
                                                 : NULL);
        json_open(json, "events", '{');
        for (size_t i = 0; i < annotation->columns.count; i++)
            put_cost(json, annotation, events, i, listing_percent(listing, row, i),
                     listing_weight(listing, row, i));
        json_close(json, '}');
        json_close(json, '}');
    }
    json_close(json, ']');
}

void annotation_print_json(struct json *json, struct listing *listing, const struct evlist *events)
{
    const struct annotation *annotation = listing->annotation;
    json_open(json, NULL, '{');
    json_string(json, "symbol", annotation->name);
    json_string(json, "inlined_in", annotation->host);
    json_string(json, "dso", annotation->site.module->label);
    json_string(json, "note", annotation->skid_note);
    json_open(json, "events", '{');
    vec_each (column, &annotation->columns)
        put_cost(json, annotation, events, (size_t)(column - annotation->columns.items),
                 percent_of(column->own.period, column->whole.period), column->own);
    json_close(json, '}');
    if (annotation->is_script)
        put_script(json, listing, events);
    json_open(json, "loops", '[');
    vec_each (loop, &annotation->loops) {
        json_open(json, NULL, '{');
        put_address(json, "first", annotation->instructions.items[loop->first].address);
        put_address(json, "last", annotation->instructions.items[loop->last].address);
        put_costs(json, listing, events, loop->first, loop->last);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_open(json, "instructions", '[');
    for (u32 i = 0; i < annotation->instructions.count; i++)
        if (annotation->instructions.items[i].is_shown)
            put_instruction(json, listing, events, i);
    json_close(json, ']');
    json_close(json, '}');
}

#include "view/listing/instructions.h"

#include <inttypes.h>

#include "base/printable.h"
#include "base/text.h"
#include "view/listing/gutter.h"
#include "view/names.h"

#define BYTES_WIDTH 24
#define INLINE_NAME_WIDTH 40
#define LOOP_WORTH_MARKING 0.5

struct builder {
    struct listing *listing;
    struct gutter gutter;
    int address_width;
    const struct annotated *previous; /* the last that had source */
    buffer text;
};

/* A row that stands before an instruction, with the jumps that pass by it. */
static buffer *begin_aside(struct builder *builder, u32 index)
{
    builder->text.count = 0;
    buffer_fill(&builder->text, ' ', (size_t)builder->address_width + 2);
    gutter_put_between(&builder->text, &builder->gutter, index);
    return &builder->text;
}

static void end_row(struct builder *builder, enum listing_kind kind, u32 index,
                    const struct weight *weights)
{
    const char *text = arena_strndup(&builder->listing->texts, buffer_as_text(&builder->text),
                                     builder->text.count);
    listing_add(builder->listing, (struct listing_row){kind, index, text, false}, weights);
}

/* Whether two instructions come from the same line or, with `skipped` 1, the same inlined call. */
static bool same_source(const struct annotation *annotation, const struct annotated *a,
                        const struct annotated *b, u32 skipped)
{
    if (!a || a->frame_count != b->frame_count)
        return !a && skipped && b->frame_count == 1;
    for (u32 i = 0; i < a->frame_count; i++) {
        const struct source_frame *x = &annotation->frames.items[a->first_frame + i];
        const struct source_frame *y = &annotation->frames.items[b->first_frame + i];
        if (x->function != y->function ||
            (i >= skipped && (x->file != y->file || x->line != y->line)))
            return false;
    }
    return true;
}

static void add_source(struct builder *builder, u32 index)
{
    const struct annotation *annotation = builder->listing->annotation;
    const struct annotated *line = &annotation->instructions.items[index];
    if (!line->frame_count)
        return;
    const struct source_frame *frames = &annotation->frames.items[line->first_frame];
    if (!frames->file || !frames->line || same_source(annotation, builder->previous, line, 0))
        return;
    if (line->frame_count > 1 && !same_source(annotation, builder->previous, line, 1)) {
        buffer *text = begin_aside(builder, index);
        buffer_text(text, "inlined: ");
        for (u32 i = 0; i < line->frame_count; i++) {
            buffer_text(text, i ? " <- " : "");
            brief_name_put(text, frames[i].function, INLINE_NAME_WIDTH);
            if (i && frames[i].file)
                buffer_printf(text, " (%s:%u)",
                              listing_file_label(builder->listing->style, frames[i].file),
                              frames[i].line);
        }
        end_row(builder, LISTING_REMARK, index, NULL);
    }
    const char *source = listing_source_line(builder->listing, frames->file, frames->line);
    buffer_printf(begin_aside(builder, index), "%s:%u%s%s",
                  listing_file_label(builder->listing->style, frames->file), frames->line,
                  source ? "  " : "", source ? source + strspn(source, " ") : "");
    end_row(builder, LISTING_SOURCE, index, NULL);
    builder->previous = line;
}

static void add_loop(struct builder *builder, const struct loop *loop)
{
    const struct annotation *annotation = builder->listing->annotation;
    AUTO_FREE struct weight *sums = xzalloc(annotation->columns.count, sizeof(*sums));
    double share = 0;
    for (size_t i = 0; i < annotation->columns.count; i++) {
        sums[i] = annotation_sum(annotation, i, loop->first, loop->last);
        share = MAX(share, percent_of(sums[i].period, annotation->columns.items[i].own.period));
    }
    if (share < LOOP_WORTH_MARKING)
        return;
    buffer_printf(begin_aside(builder, loop->first), "loop from %" PRIx64 " to %" PRIx64 ":",
                  annotation->instructions.items[loop->first].address,
                  annotation->instructions.items[loop->last].address);
    for (size_t i = 0; i < annotation->columns.count; i++)
        buffer_printf(&builder->text, "%s %.2f%%", i ? "," : "",
                      listing_share(builder->listing, sums[i], i));
    buffer_text(&builder->text, " in all");
    end_row(builder, LISTING_LOOP, loop->first, NULL);
}

static void add_instruction(struct builder *builder, u32 index)
{
    const struct annotation *annotation = builder->listing->annotation;
    const struct annotated *line = &annotation->instructions.items[index];
    const u8 *bytes =
        annotation->code + (line->address - annotation->instructions.items[0].address);
    buffer *text = &builder->text;
    text->count = 0;
    buffer_printf(text, "%*" PRIx64 ": ", builder->address_width, line->address);
    gutter_put(text, &builder->gutter, index);
    for (size_t i = 0;
         builder->listing->style->shows_bytes && i < MAX(line->instruction.size, BYTES_WIDTH / 3);
         i++)
        buffer_printf(text, i < line->instruction.size ? "%02x " : "   ",
                      i < line->instruction.size ? bytes[i] : 0);
    buffer_text(text, line->text);
    if (line->target_name)
        buffer_printf(text, " <%s>", line->target_name);
    end_row(builder, LISTING_INSTRUCTION, index, annotation_weights(annotation, index));
}

void listing_add_instructions(struct listing *listing)
{
    const struct annotation *annotation = listing->annotation;
    const struct annotated *lines = annotation->instructions.items;
    struct builder builder = {
        .listing = listing,
        .address_width =
            (67 - __builtin_clzll(vec_last(&annotation->instructions)->address | 1)) / 4};
    size_t loop = 0;
    gutter_init(&builder.gutter, annotation);
    for (u32 i = 0; i < annotation->instructions.count; i++) {
        bool starts_loop =
            loop < annotation->loops.count && annotation->loops.items[loop].first == i;
        loop += starts_loop;
        if (!lines[i].is_shown)
            continue;
        if (listing->rows.count && !lines[i - 1].is_shown) {
            buffer_text(begin_aside(&builder, i), "...");
            end_row(&builder, LISTING_REMARK, i, NULL);
        }
        if (starts_loop)
            add_loop(&builder, &annotation->loops.items[loop - 1]);
        if (listing->style->shows_source)
            add_source(&builder, i);
        add_instruction(&builder, i);
    }
    gutter_deinit(&builder.gutter);
    buffer_deinit(&builder.text);
}

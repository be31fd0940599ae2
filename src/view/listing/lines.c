#include "view/listing/lines.h"

#include "base/file.h"
#include "view/names.h"

#define LONGEST_GAP 8
#define SECTION_WORTH_SHOWING 0.5
#define NAME_WIDTH 100

/* The lines of one function in one file. */
struct section {
    struct {
        const char *function, *file;
    } key;
    double share;
};

struct costed_line {
    struct {
        u32 section, line;
    } key;
    size_t weights; /* where its own start in the list of them */
    u32 instruction, last_instruction;
};

struct lines {
    TABLE(struct section) sections;
    TABLE(struct costed_line) lines;
    VEC(struct weight) weights;
};

static void charge(struct lines *all, const struct annotation *annotation, u32 index,
                   const struct source_frame *frame)
{
    struct section named = {.key = {frame->function, frame->file}};
    struct section *section = table_get(&all->sections, named.key);
    struct costed_line wanted = {.key = {table_id(&all->sections, section), frame->line}};
    bool is_new;
    struct costed_line *line = table_add(&all->lines, wanted.key, &is_new);
    if (is_new) {
        *line = (struct costed_line){wanted.key, all->weights.count, index, 0};
        vec_extend_to(&all->weights, line->weights + annotation->columns.count);
    }
    /* A function may be inlined into itself, and an instruction still counts once. */
    for (size_t i = 0; i < annotation->columns.count && line->last_instruction != index + 1; i++) {
        struct weight weight = annotation_weights(annotation, index)[i];
        weight_add(&all->weights.items[line->weights + i], weight);
        section->share += percent_of(weight.period, annotation->columns.items[i].own.period);
    }
    line->last_instruction = index + 1;
}

static int compare_lines(const void *left, const void *right, void *context)
{
    const struct costed_line *a = left, *b = right;
    const struct section *sections = context;
    if (a->key.section == b->key.section)
        return COMPARE(a->key.line, b->key.line);
    int order = COMPARE(sections[b->key.section].share, sections[a->key.section].share);
    return order ? order : COMPARE(a->key.section, b->key.section);
}

static void add_remark(struct listing *listing, u32 instruction, const char *text)
{
    listing_add(listing, (struct listing_row){LISTING_REMARK, instruction, text, false}, NULL);
}

static void add_line(struct listing *listing, const struct section *section, u32 number,
                     u32 instruction, const struct weight *weights)
{
    const char *source = listing_source_line(listing, section->key.file, number);
    if (source || weights)
        listing_add(listing,
                    (struct listing_row){
                        LISTING_SOURCE, instruction,
                        arena_printf(&listing->texts, "%5u  %s", number, source ? source : ""),
                        false},
                    weights);
}

static void add_costed(struct listing *listing, const struct lines *all,
                       const struct costed_line *line)
{
    const struct section *section = &all->sections.items[line->key.section];
    bool is_first = line == all->lines.items || line[-1].key.section != line->key.section;
    if (is_first) {
        AUTO_BUFFER name = {0};
        brief_name_put(&name, section->key.function, NAME_WIDTH);
        if (listing->rows.count)
            add_remark(listing, line->instruction, "");
        add_remark(
            listing, line->instruction,
            arena_printf(&listing->texts, "%s%s in %s", buffer_as_text(&name),
                         section->key.function == listing->annotation->name ? "" : " (inlined)",
                         section->key.file));
    } else if (line->key.line - line[-1].key.line > LONGEST_GAP) {
        add_remark(listing, line->instruction, "  ...");
    } else {
        for (u32 number = line[-1].key.line + 1; number < line->key.line; number++)
            add_line(listing, section, number, line->instruction, NULL);
    }
    add_line(listing, section, line->key.line, line->instruction,
             &all->weights.items[line->weights]);
}

void listing_add_lines(struct listing *listing)
{
    const struct annotation *annotation = listing->annotation;
    struct lines all = {0};
    for (u32 index = 0; index < annotation->instructions.count; index++) {
        const struct annotated *line = &annotation->instructions.items[index];
        for (u32 i = line->frame_count; i--;) {
            const struct source_frame *frame = &annotation->frames.items[line->first_frame + i];
            if (frame->file && frame->line)
                charge(&all, annotation, index, frame);
        }
    }
    if (all.lines.count)
        qsort_r(all.lines.items, all.lines.count, sizeof(*all.lines.items), compare_lines,
                all.sections.items);
    vec_each (line, &all.lines) {
        const struct section *section = &all.sections.items[line->key.section];
        if (section->key.function == annotation->name || section->share >= SECTION_WORTH_SHOWING)
            add_costed(listing, &all, line);
    }
    table_deinit(&all.sections);
    table_deinit(&all.lines);
    vec_deinit(&all.weights);
}

#include "view/listing/gutter.h"

#define HEAD GUTTER_LANES
/* In instructions: a longer line would run off the screen at both ends. */
#define LONGEST_DRAWN 120

static int compare_spans(const void *left, const void *right)
{
    const struct loop *a = left, *b = right;
    i64 x = llabs((i64)a->last - a->first), y = llabs((i64)b->last - b->first);
    return x != y ? COMPARE(x, y) : COMPARE(a->first, b->first);
}

static bool is_free(const struct gutter *gutter, size_t lane, u32 top, u32 bottom)
{
    for (u32 i = top; i <= bottom; i++)
        if (gutter->cells[i][lane] != ' ')
            return false;
    return true;
}

static bool draw(struct gutter *gutter, u32 from, u32 to)
{
    u32 top = MIN(from, to), bottom = MAX(from, to);
    for (size_t lane = GUTTER_LANES; bottom - top <= LONGEST_DRAWN && lane--;) {
        if (!is_free(gutter, lane, top, bottom))
            continue;
        for (u32 i = top; i <= bottom; i++)
            gutter->cells[i][lane] = i == top ? ',' : i == bottom ? '`' : '|';
        if (gutter->cells[from][HEAD] == ' ')
            gutter->cells[from][HEAD] = '-';
        gutter->cells[to][HEAD] = '>';
        gutter->lanes = MAX(gutter->lanes, GUTTER_LANES - lane);
        return true;
    }
    return false;
}

void gutter_init(struct gutter *gutter, const struct annotation *annotation)
{
    const struct annotated *lines = annotation->instructions.items;
    size_t count = annotation->instructions.count;
    VEC(struct loop) jumps = {0};
    *gutter = (struct gutter){xalloc(count * sizeof(*gutter->cells)), 0};
    memset(gutter->cells, ' ', count * sizeof(*gutter->cells));
    for (u32 i = 0; i < count; i++)
        if (lines[i].jump != NO_INSTRUCTION && lines[i].is_shown)
            vec_push(&jumps, (struct loop){i, lines[i].jump});
    vec_sort(&jumps, compare_spans);
    vec_each (jump, &jumps)
        if (jump->first == jump->last || !lines[jump->last].is_shown ||
            !draw(gutter, jump->first, jump->last))
            gutter->cells[jump->first][HEAD] = jump->last > jump->first ? 'v' : '^';
    vec_deinit(&jumps);
}

void gutter_deinit(struct gutter *gutter)
{
    free(gutter->cells);
}

void gutter_put(buffer *line, const struct gutter *gutter, u32 instruction)
{
    const char *cells = gutter->cells[instruction];
    bool has_turned = false;
    for (size_t lane = GUTTER_LANES - gutter->lanes; lane < GUTTER_LANES; lane++) {
        buffer_u8(line, has_turned && cells[lane] == ' ' ? '-' : (u8)cells[lane]);
        has_turned |= cells[lane] == ',' || cells[lane] == '`';
    }
    buffer_printf(line, "%c ", cells[HEAD]);
}

void gutter_put_between(buffer *line, const struct gutter *gutter, u32 instruction)
{
    for (size_t lane = GUTTER_LANES - gutter->lanes; lane < GUTTER_LANES; lane++)
        buffer_u8(line, strchr("|`", gutter->cells[instruction][lane]) ? '|' : ' ');
    buffer_text(line, "  ");
}

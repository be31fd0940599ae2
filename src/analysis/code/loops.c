#include "analysis/code/loops.h"

/* In instructions. Anything longer is an interpreter's dispatch, whose total says nothing. */
#define LONGEST_LOOP 2000

struct search {
    const struct annotated *lines;
    u32 *seen; /* by instruction: the number of the last search that reached it */
    u32_vec pending;
};

static void visit(struct search *search, struct loop range, u32 index)
{
    if (index < range.first || index > range.last || search->seen[index] == range.last + 1)
        return;
    search->seen[index] = range.last + 1;
    vec_push(&search->pending, index);
}

static bool is_loop(struct search *search, struct loop range)
{
    search->pending.count = 0;
    visit(search, range, range.first);
    while (search->pending.count) {
        u32 index = search->pending.items[--search->pending.count];
        const struct annotated *line = &search->lines[index];
        enum instruction_flow flow = line->instruction.flow;
        /* A jump through a table is taken to reach any case. */
        if (index == range.last ||
            (flow == FLOW_JUMP && !line->instruction.target && !line->instruction.slot))
            return true;
        if (flow == FLOW_NEXT || flow == FLOW_CALL || flow == FLOW_BRANCH)
            visit(search, range, index + 1);
        visit(search, range, line->jump);
    }
    return false;
}

void loops_find(struct annotation *annotation)
{
    size_t count = annotation->instructions.count;
    AUTO_FREE u32 *seen = xzalloc(count, sizeof(u32)), *ends = xzalloc(count, sizeof(u32));
    struct search search = {.lines = annotation->instructions.items, .seen = seen};
    for (u32 i = 0; i < count; i++) {
        u32 head = search.lines[i].jump;
        if (head <= i && i - head < LONGEST_LOOP && is_loop(&search, (struct loop){head, i}))
            ends[head] = i + 1;
    }
    for (u32 i = 0; i < count; i++)
        if (ends[i])
            vec_push(&annotation->loops, (struct loop){i, ends[i] - 1});
    vec_deinit(&search.pending);
}

#include "runtime/vm/code_notes.h"

#define SEARCH_BUDGET 512
#define MOST_PATHS 16
/* A loop leaves by its return once, and goes round to its poll often. */
#define RETURN_DISTANCE 32
#define BRANCH_DISTANCE 4 /* in instructions: a branch is mostly not taken */

const struct code_note *code_notes_at(const code_notes *notes, u64 pc)
{
    size_t count = vec_count_up_to(notes, pc, pc);
    return count && notes->items[count - 1].pc == pc ? &notes->items[count - 1] : NULL;
}

struct search {
    const struct arch *arch;
    const code_notes *notes;
    u64 start, end;
    struct code_reader code;
    struct path {
        u64 pc;
        u32 distance;
    } paths[MOST_PATHS];
    size_t path_count;
    u64 seen[SEARCH_BUDGET]; /* the targets of jumps */
    size_t seen_count;
};

static void add_path(struct search *search, u64 target, u32 distance)
{
    for (size_t i = 0; i < search->seen_count; i++)
        if (search->seen[i] == target)
            return;
    if (search->path_count == MOST_PATHS || target < search->start || target >= search->end)
        return;
    search->seen[search->seen_count++] = target;
    search->paths[search->path_count++] = (struct path){target, distance};
}

static struct path take_shortest(struct search *search)
{
    struct path *shortest = search->paths;
    for (size_t i = 1; i < search->path_count; i++)
        shortest = search->paths[i].distance < shortest->distance ? &search->paths[i] : shortest;
    struct path taken = *shortest;
    *shortest = search->paths[--search->path_count];
    return taken;
}

static const struct code_note *find_nearest(struct search *search, u64 pc, u64 *until)
{
    bool is_straight = true;
    u32 furthest = UINT32_MAX;
    search->paths[search->path_count++] = (struct path){pc, 0};
    for (unsigned i = 0; i < SEARCH_BUDGET && search->path_count; i++) {
        struct path path = take_shortest(search);
        u8 code[INSTRUCTION_MAX_SIZE];
        struct instruction step;
        size_t size = search->code.read(search->code.context, path.pc, code, sizeof(code));
        if (!search->arch->decode(code, size, path.pc, &step))
            continue;
        u64 next = path.pc + step.size;
        *until = is_straight ? next : *until;
        is_straight &= step.flow == FLOW_NEXT;
        const struct code_note *note = code_notes_at(search->notes, next);
        if (note || path.distance > furthest)
            return note;
        if (step.flow == FLOW_RETURN)
            furthest = MIN(furthest, path.distance + RETURN_DISTANCE);
        else if (step.flow != FLOW_JUMP && step.flow != FLOW_TRAP && next < search->end)
            search->paths[search->path_count++] = (struct path){next, path.distance + 1};
        if (step.flow == FLOW_JUMP || step.flow == FLOW_BRANCH)
            add_path(search, step.target,
                     path.distance + (step.flow == FLOW_BRANCH ? BRANCH_DISTANCE : 1));
    }
    return NULL;
}

const struct code_note *code_notes_find_nearest(const code_notes *notes, struct vm_code_view view,
                                                u64 pc, u64 *until)
{
    *until = notes->count ? pc : view.code->end;
    if (!notes->count)
        return NULL;
    struct search search = {.arch = view.vm->setup.arch,
                            .notes = notes,
                            .start = view.code->start,
                            .end = view.code->end,
                            .code = vm_code_reader(&view)};
    return find_nearest(&search, pc, until);
}

#include "runtime/node/v8_deopts.h"

#include "runtime/node/v8_functions.h"

#define MOST_ITEMS (256 * KIB)
#define MOST_OPERATIONS (64 * KIB)
#define MOST_FRAMES 64
#define EXIT_SIZE 4 /* of the call by which a failed check gives the code up */

/* From the index of the inlined calls' positions. */
enum {
    EAGER_COUNT = 2,
    FIRST_ENTRY = 4,
};

enum {
    ENTRY_TRANSLATION = 1,
    ENTRY_PC,
    ENTRY_SIZE,
};

/* The first two operations make a frame, of a bytecode's offset and a function's literal. */
#define LAST_FRAME_OPERATION 1

struct operation {
    u8 kind;
    u64 operands[2]; /* the lowest bit of most is their sign */
};

static void read_items(const struct v8 *v8, u64 array, u64_vec *items)
{
    size_t count = MIN((u32)v8_smi(v8_field(v8, array, V8_ARRAY_LENGTH)), MOST_ITEMS);
    vec_extend_to(items, count);
    if (!count || !vm_read(&v8->vm, array - 1 + V8_ARRAY_ITEMS, items->items, count * WORD))
        items->count = 0;
}

static u32 entry_part(const u64 *entries, size_t number, size_t part)
{
    return (u32)v8_smi(entries[number * ENTRY_SIZE + part]);
}

static u64 take_number(struct cursor *cursor, size_t size)
{
    const u8 *bytes = cursor_bytes(cursor, size);
    u64 number = 0;
    if (bytes)
        memcpy(&number, bytes, size);
    return number;
}

/*
 * A table of safepoints follows the code. Each has a call's end and, both plus one, the number of
 * its entry and the place of its exit. That entry has the same place, or the table is misread.
 */
static bool add_calls(const struct v8 *v8, struct v8_deopts *deopts, const struct vm_code *code,
                      const u64 *entries, size_t count)
{
    AUTO_BUFFER table = {0};
    u32 head[4] = {0};
    vm_read(&v8->vm, code->end, head, sizeof(head));
    const u32 *own = head + (v8->layout->major >= 13); /* which first has the size of the frame */
    size_t rest = 1 + (own[1] >> 1 & 7), pc_size = own[1] >> 4 & 7, number_size = own[1] >> 7 & 7;
    if (!(own[1] & 1) || !vm_read_bytes(&v8->vm, code->end + sizeof(head),
                                        own[0] * (2 * pc_size + number_size + rest), &table))
        return false;
    for (struct cursor cursor = cursor_over(table.items, table.count, false);
         cursor_left(&cursor);) {
        u64 pc = take_number(&cursor, pc_size), number = take_number(&cursor, number_size);
        u64 place = take_number(&cursor, pc_size);
        cursor_bytes(&cursor, rest);
        if (number > count || (number && entry_part(entries, number - 1, ENTRY_PC) != place - 1))
            return false;
        if (number)
            vec_push(&deopts->notes,
                     (struct code_note){code->start + pc,
                                        entry_part(entries, number - 1, ENTRY_TRANSLATION)});
    }
    return true;
}

/* The entries of checks come first, each with the place of the exit that its check jumps to. */
void v8_deopts_read(const struct v8 *v8, struct v8_deopts *deopts, const struct vm_code *code,
                    u64 data)
{
    u64_vec items = {0};
    size_t base = (u32)v8->layout->deopt_inlinings;
    if (v8->build->operation_count &&
        v8_read_bytes(v8, v8_item(v8, data, 0), &deopts->translations))
        read_items(v8, data, &items);
    if (items.count > base + FIRST_ENTRY) {
        const u64 *entries = items.items + base + FIRST_ENTRY;
        size_t count = (items.count - base - FIRST_ENTRY) / ENTRY_SIZE;
        size_t checks = MIN((u32)v8_smi(items.items[base + EAGER_COUNT]), count);
        for (size_t i = 0; i < checks; i++)
            vec_push(&deopts->notes,
                     (struct code_note){code->start + entry_part(entries, i, ENTRY_PC) + EXIT_SIZE,
                                        entry_part(entries, i, ENTRY_TRANSLATION)});
        if (checks < count && !add_calls(v8, deopts, code, entries, count))
            deopts->notes.count = 0;
        vec_sort(&deopts->notes, compare_u64);
        read_items(v8, v8_item(v8, data, v8->layout->deopt_literals), &deopts->literals);
    }
    vec_deinit(&items);
}

void v8_deopts_deinit(struct v8_deopts *deopts)
{
    vec_deinit(&deopts->notes);
    buffer_deinit(&deopts->translations);
    vec_deinit(&deopts->literals);
}

static struct operation read_operation(const struct v8_build *build, struct cursor *cursor, u8 kind)
{
    struct operation operation = {.kind = kind};
    if (kind >= build->operation_count)
        cursor_fail(cursor);
    for (u32 i = 0; !cursor->failed && i < build->operand_counts[kind]; i++) {
        u64 operand = cursor_uleb(cursor);
        if (i < ARRAY_SIZE(operation.operands))
            operation.operands[i] = operand;
    }
    return operation;
}

/* A translation may say that its next so many operations are those of an earlier one, its basis. */
struct translation {
    struct cursor own, basis;
    u64 matches;
};

static struct operation next_operation(const struct v8_build *build, struct translation *from)
{
    struct operation usual = read_operation(build, &from->basis, cursor_u8(&from->basis));
    if (!from->matches) {
        u8 kind = cursor_u8(&from->own);
        if (kind + 1U < build->operation_count)
            return read_operation(build, &from->own, kind);
        from->matches =
            kind < build->operation_count ? cursor_uleb(&from->own) : kind - build->operation_count;
    }
    if (from->basis.failed || !from->matches--)
        cursor_fail(&from->own);
    return usual;
}

/* Returns their count. A translation begins with the distance to its basis, and two counts. */
static size_t list_frames(const struct v8_build *build, const struct v8_deopts *deopts, u32 start,
                          struct operation *frames)
{
    struct cursor all = cursor_over(deopts->translations.items, deopts->translations.count, false);
    struct translation from = {.own = cursor_from(all, (u64)start + 1)};
    from.basis = cursor_from(all, start - cursor_uleb(&from.own));
    cursor_uleb(&from.own);
    u64 wanted = cursor_uleb(&from.own) >> 1; /* with builtins' frames */
    read_operation(build, &from.basis, cursor_u8(&from.basis));
    size_t count = 0;
    for (unsigned i = 0; wanted && i < MOST_OPERATIONS && count < MOST_FRAMES; i++) {
        struct operation next = next_operation(build, &from);
        if (from.own.failed)
            return 0;
        if (next.kind <= LAST_FRAME_OPERATION)
            frames[count++] = next;
        wanted -= next.kind <= LAST_FRAME_OPERATION + 2;
    }
    return wanted ? 0 : count;
}

void v8_deopts_describe(struct v8 *v8, const struct v8_deopts *deopts, const struct code_note *note,
                        u64 owner, walked_frame_vec *frames)
{
    struct operation listed[MOST_FRAMES];
    size_t before = frames->count;
    u64 shared = 0;
    for (size_t i = list_frames(v8->build, deopts, note->value, listed); i--;) {
        u64 offset = listed[i].operands[0], literal = listed[i].operands[1] >> 1;
        shared =
            literal < deopts->literals.count ? deopts->literals.items[literal] & ~UINT64_C(2) : 0;
        const struct found_function *found = v8_find_by_shared(v8, shared);
        if (!found || !found->function.script) {
            shared = 0;
            break;
        }
        vec_push(frames,
                 v8_frame_at(v8, &found->function,
                             position_at(&found->positions, offset & 1 ? 0 : (u32)(offset >> 1))));
    }
    frames->count = shared == owner ? frames->count : before;
}

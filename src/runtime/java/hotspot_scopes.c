#include "runtime/java/hotspot_scopes.h"

#include "runtime/java/hotspot_methods.h"

#define DEEPEST_INLINING 256
#define LONGEST_SCOPE_HEAD 15
#define NO_BYTECODE UINT32_MAX
#define SEARCH_BUDGET 512
#define MOST_PATHS 16
#define BRANCH_DISTANCE 4 /* in instructions: a branch is mostly not taken */

static const struct pc_desc *desc_at(const struct blob *blob, u64 pc)
{
    size_t count = vec_count_up_to(&blob->descs, pc, pc);
    return count && blob->descs.items[count - 1].pc == pc ? &blob->descs.items[count - 1] : NULL;
}

/* It starts with its caller's offset, its method's number, and its bytecode's plus one. */
static struct scope scope_at(const struct hotspot *java, struct blob *blob, u32 offset)
{
    struct scope *scope = table_get(&blob->known_scopes, offset);
    u8 head[LONGEST_SCOPE_HEAD];
    if (scope->method || !vm_read(&java->vm, blob->scopes + offset, head, sizeof(head)))
        return *scope;
    struct cursor cursor = cursor_over(head, sizeof(head), false);
    scope->caller = hotspot_unpack(java, &cursor);
    u64 number = hotspot_unpack(java, &cursor);
    scope->method = vm_word(&java->vm, blob->metadata + (number - 1) * WORD);
    scope->bytecode = hotspot_unpack(java, &cursor);
    scope->bytecode -= scope->bytecode != 0;
    return *scope;
}

static bool add_scopes(struct hotspot *java, struct blob *blob, u32 offset, walked_frame_vec *frames)
{
    struct scope scope = {.caller = offset};
    for (unsigned depth = 0; scope.caller; depth++) {
        scope = scope_at(java, blob, scope.caller);
        const struct java_method *method = hotspot_find_method(java, scope.method);
        if (!method || depth == DEEPEST_INLINING)
            return false;
        if (!method->is_hidden)
            vec_push(frames, java_method_frame(method, scope.bytecode));
    }
    return scope.method == blob->method;
}

/* What does not end in the blob's own method has been misread, and leaves only that. */
static void describe(struct hotspot *java, struct blob *blob, const struct pc_desc *desc,
                     walked_frame_vec *frames)
{
    size_t before = frames->count;
    if (desc && add_scopes(java, blob, desc->scope, frames))
        return;
    frames->count = before;
    const struct java_method *method = hotspot_find_method(java, blob->method);
    if (!method)
        vec_push(frames, machine_mark_frame(java->vm.setup.machine, LANGUAGE_JAVA, MARK_GONE));
    else if (!method->is_hidden)
        vec_push(frames, java_method_frame(method, NO_BYTECODE));
}

bool hotspot_describe_return(struct hotspot *java, struct blob *blob, u64 address,
                             walked_frame_vec *frames)
{
    const struct pc_desc *desc = desc_at(blob, address);
    if (desc)
        describe(java, blob, desc, frames);
    return desc;
}

struct search {
    const struct arch *arch;
    const struct blob *blob;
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
    if (search->path_count == MOST_PATHS || target < search->blob->code.start ||
        target >= search->blob->code.end)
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

/* NULL if the method returns first. `until` is where the straight run from `pc` ends. */
static const struct pc_desc *find_nearest(struct search *search, u64 pc, u64 *until)
{
    bool is_straight = true;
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
        const struct pc_desc *desc = desc_at(search->blob, next);
        if (desc || step.flow == FLOW_RETURN)
            return desc;
        if (step.flow != FLOW_JUMP && step.flow != FLOW_TRAP && next < search->blob->code.end)
            search->paths[search->path_count++] = (struct path){next, path.distance + 1};
        if (step.flow == FLOW_JUMP || step.flow == FLOW_BRANCH)
            add_path(search, step.target,
                     path.distance + (step.flow == FLOW_BRANCH ? BRANCH_DISTANCE : 1));
    }
    return NULL;
}

u64 hotspot_describe(struct vm *vm, struct vm_code *code, u64 address, walked_frame_vec *frames)
{
    struct blob *blob = (struct blob *)code;
    if (blob->kind != BLOB_METHOD)
        return code->end;
    struct vm_code_view view = {vm, code};
    struct search search = {.arch = vm->setup.arch, .blob = blob, .code = vm_code_reader(&view)};
    u64 until = blob->descs.count ? address : code->end;
    describe((struct hotspot *)vm, blob,
             blob->descs.count ? find_nearest(&search, address, &until) : NULL, frames);
    return until;
}

#include "runtime/java/hotspot_scopes.h"

#include "runtime/java/hotspot_methods.h"

#define DEEPEST_INLINING 256
#define LONGEST_SCOPE_HEAD 15
#define NO_BYTECODE UINT32_MAX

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

static bool add_scopes(struct hotspot *java, struct blob *blob, u32 offset,
                       walked_frame_vec *frames)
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
static void describe(struct hotspot *java, struct blob *blob, const struct code_note *note,
                     walked_frame_vec *frames)
{
    size_t before = frames->count;
    if (note && add_scopes(java, blob, note->value, frames))
        return;
    frames->count = before;
    const struct java_method *method = hotspot_find_method(java, blob->method);
    if (!method)
        vec_push(frames, machine_mark_frame(java->vm.setup.machine, LANGUAGE_JAVA, MARK_GONE));
    else if (!method->is_hidden)
        vec_push(frames, java_method_frame(method, NO_BYTECODE));
}

bool hotspot_describe_noted(struct hotspot *java, struct blob *blob, u64 address,
                            walked_frame_vec *frames)
{
    const struct code_note *note = code_notes_at(&blob->notes, address);
    if (note)
        describe(java, blob, note, frames);
    return note;
}

u64 hotspot_describe(struct vm *vm, struct vm_code *code, u64 address, walked_frame_vec *frames)
{
    struct blob *blob = (struct blob *)code;
    if (blob->kind != BLOB_METHOD)
        return code->end;
    u64 until;
    const struct code_note *note =
        code_notes_find_nearest(&blob->notes, (struct vm_code_view){vm, code}, address, &until);
    describe((struct hotspot *)vm, blob, note, frames);
    return until;
}

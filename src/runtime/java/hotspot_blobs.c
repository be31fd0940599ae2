#include "runtime/java/hotspot_blobs.h"

#include "base/text.h"
#include "runtime/java/hotspot_methods.h"

#define MOST_HEAPS 8
#define FREE_SEGMENT 0xff
#define MOST_HOPS 4096
#define LARGEST_BLOB (64 * MIB)
#define LARGEST_FRAME_WORDS (128 * KIB)
#define LONGEST_BLOB_NAME 96
#define MOST_STUBS 2048
#define MOST_DESC_BYTES (4 * MIB)
#define C2_LEVEL 4

/* A heap has a byte for each segment, which says how far to go back towards its block's first. */
static u64 find_in_heap(const struct hotspot *java, u64 heap, u64 address)
{
    const struct hotspot_layout *layout = &java->layout;
    u64 low = hotspot_word(java, heap + layout->heap_memory, layout->space_low);
    if (address < low ||
        address >= hotspot_word(java, heap + layout->heap_memory, layout->space_high))
        return 0;
    u64 map = hotspot_word(java, heap + layout->heap_map, layout->space_low);
    u64 shift = hotspot_number(java, heap, layout->heap_shift, 1) % 32;
    u64 segment = (address - low) >> shift;
    u8 back;
    for (unsigned i = 0; i < MOST_HOPS && vm_read(&java->vm, map + segment, &back, 1) &&
                         back != FREE_SEGMENT && back <= segment;
         i++, segment -= back)
        if (!back)
            return low + (segment << shift) + layout->block_size;
    return 0;
}

static u64 find_blob(const struct hotspot *java, u64 address)
{
    const struct hotspot_layout *layout = &java->layout;
    u64 heaps = vm_word(&java->vm, layout->heaps), found = 0;
    u64 count = hotspot_number(java, heaps, layout->array_length, sizeof(u32));
    u64 data = hotspot_word(java, heaps, layout->array_data);
    for (u64 i = 0; i < MIN(count, MOST_HEAPS) && !found; i++)
        found = find_in_heap(java, vm_word(&java->vm, data + i * WORD), address);
    return found;
}

/* Fails if the process has gone. The copy is empty if its block is free. */
static bool read_head(const struct hotspot *java, u64 address, buffer *head)
{
    const struct hotspot_layout *layout = &java->layout;
    if (!vm_read_bytes(&java->vm, address - layout->block_size,
                       layout->block_size + layout->nmethod_size, head))
        return false;
    buffer_consume(head,
                   copied_number(head, layout->block_used, 1) ? layout->block_size : head->count);
    return true;
}

static u64 int_in(const buffer *head, u64 offset)
{
    return (u64)(i64)(i32)copied_number(head, offset, sizeof(u32));
}

/* No two compilations have one number. */
static u64 identity_of(const struct hotspot *java, const struct blob *blob, const buffer *head)
{
    const struct hotspot_layout *layout = &java->layout;
    return hash_mix(
        hash_mix(copied_number(head, layout->blob_name, WORD), int_in(head, layout->blob_size)),
        blob->kind == BLOB_METHOD ? int_in(head, layout->nmethod_id) : 0);
}

/* Up to Java 22 a blob has addresses, and later offsets from itself. */
static u64 place_in(const struct blob *blob, const buffer *head, u64 pointer, u64 offset)
{
    return pointer != ABSENT ? copied_number(head, pointer, WORD)
                             : blob->address + int_in(head, offset);
}

static enum blob_kind kind_by_name(const char *name)
{
    return text_ends(name, "nmethod")        ? BLOB_METHOD
           : text_equal(name, "Interpreter") ? BLOB_INTERPRETER
           : text_starts(name, "I2C/C2I")    ? BLOB_ADAPTER
           : text_starts(name, "vtable chunks") || text_starts(name, "MethodHandles")
               ? BLOB_DISPATCH
               : BLOB_STUB;
}

/* The first and the last lie outside the code. Other tables may follow them. */
static void read_descs(const struct hotspot *java, struct blob *blob, u64 start, u64 end)
{
    const struct hotspot_layout *layout = &java->layout;
    AUTO_BUFFER bytes = {0};
    vm_read_bytes(&java->vm, start, MIN(end - MIN(end, start), MOST_DESC_BYTES), &bytes);
    for (u64 at = 0; layout->desc_size && at + layout->desc_size <= bytes.count;
         at += layout->desc_size) {
        struct code_note desc = {blob->code.start + int_in(&bytes, at + layout->desc_pc),
                                 (u32)int_in(&bytes, at + layout->desc_scope)};
        if (desc.pc > blob->code.end || (blob->notes.count && desc.pc < vec_last(&blob->notes)->pc))
            break;
        if (desc.value)
            vec_push(&blob->notes, desc);
    }
}

/* Java 23 has moved the tables out of the blob, and Java 25 the methods that they refer to. */
static void find_tables(const struct hotspot *java, struct blob *blob, const buffer *head)
{
    const struct hotspot_layout *layout = &java->layout;
    bool is_apart = layout->immutable_data != ABSENT;
    u64 base = is_apart ? copied_number(head, layout->immutable_data, WORD) : blob->address;
    blob->scopes = is_apart ? base + int_in(head, layout->scopes_offset)
                            : copied_number(head, layout->scopes_begin, WORD);
    if (layout->blob_mutable_data != ABSENT)
        blob->metadata = copied_number(head, layout->blob_mutable_data, WORD) +
                         int_in(head, layout->blob_relocation_size);
    else if (is_apart)
        blob->metadata = blob->address + int_in(head, layout->blob_data_offset) +
                         copied_number(head, layout->metadata_offset, sizeof(u16));
    else
        blob->metadata = blob->address + int_in(head, layout->metadata_offset);
    u64 descs = base + int_in(head, layout->pcs_offset);
    u64 end = base + int_in(head, is_apart ? layout->immutable_size : layout->pcs_end_offset);
    read_descs(java, blob, descs, blob->scopes > descs ? MIN(blob->scopes, end) : end);
}

static void read_compiled(struct hotspot *java, struct blob *blob, const buffer *head)
{
    const struct hotspot_layout *layout = &java->layout;
    struct machine *machine = java->vm.setup.machine;
    blob->method = copied_number(head, layout->nmethod_method, WORD);
    blob->stubs = blob->address + int_in(head, layout->nmethod_stubs);
    blob->orig_pc_offset = (i32)int_in(head, layout->nmethod_orig_pc);
    blob->deopt_handlers[0] = place_in(blob, head, layout->deopt_begin, layout->deopt_offset);
    blob->deopt_handlers[1] = place_in(blob, head, layout->deopt_mh_begin, layout->deopt_mh_offset);
    find_tables(java, blob, head);
    const struct java_method *method = hotspot_find_method(java, blob->method);
    u64 level = copied_number(head, layout->nmethod_level, 1);
    if (method)
        blob->code.name =
            strpool_printf(&machine->modules.strings, "%s [%s]",
                           machine_find_function(machine, method->frame.address)->name,
                           level == C2_LEVEL ? "C2"
                           : level           ? "C1"
                                             : "wrapper");
}

/* One blob has hundreds of stubs. The blob shrinks to the one at `address`, or to its gap. */
static void narrow_to_stub(const struct hotspot *java, struct vm_code *code, u64 address,
                           char name[LONGEST_BLOB_NAME])
{
    const struct vm *vm = &java->vm;
    u64 list = ((const struct hotspot_build *)vm->setup.build)->exports[EXPORT_STUBS];
    struct {
        u64 next, group, name, start, end;
    } stub = {.next = list ? vm_word(vm, list + vm->setup.bias) : 0};
    for (unsigned i = 0; i < MOST_STUBS && vm_read(vm, stub.next, &stub, sizeof(stub)); i++) {
        if (stub.start > address) {
            code->end = MIN(code->end, stub.start);
        } else if (stub.end <= address) {
            code->start = MAX(code->start, stub.end);
        } else {
            code->start = MAX(code->start, stub.start);
            code->end = MIN(code->end, stub.end);
            vm_read_text(vm, stub.name, name, LONGEST_BLOB_NAME);
            return;
        }
    }
}

struct vm_code *hotspot_read_blob(struct vm *vm, u64 address)
{
    struct hotspot *java = (struct hotspot *)vm;
    const struct hotspot_layout *layout = &java->layout;
    AUTO_BUFFER head = {0};
    char name[LONGEST_BLOB_NAME];
    struct blob blob = {.address = find_blob(java, address)};
    if (!blob.address || !read_head(java, blob.address, &head))
        return NULL;
    vm_read_text(vm, copied_number(&head, layout->blob_name, WORD), name, sizeof(name));
    blob.kind = kind_by_name(name);
    blob.identity = identity_of(java, &blob, &head);
    blob.code.start = place_in(&blob, &head, layout->blob_code_begin, layout->blob_code_offset);
    blob.code.end = place_in(&blob, &head, layout->blob_code_end, layout->blob_data_offset);
    u64 words = int_in(&head, layout->blob_frame_size);
    blob.frame_size = words < LARGEST_FRAME_WORDS ? (u32)words * WORD : 0;
    if (!*name || blob.code.start < blob.address || address < blob.code.start ||
        address >= blob.code.end || blob.code.end - blob.address > LARGEST_BLOB)
        return NULL;
    if (text_starts(name, "StubRoutines"))
        narrow_to_stub(java, &blob.code, address, name);
    if (blob.kind == BLOB_METHOD)
        read_compiled(java, &blob, &head);
    else
        blob.code.name = strpool_add(&vm->setup.machine->modules.strings, name);
    return xclone(&blob, sizeof(blob));
}

bool hotspot_has_blob(struct vm *vm, const struct vm_code *code)
{
    const struct hotspot *java = (struct hotspot *)vm;
    const struct blob *blob = (const struct blob *)code;
    AUTO_BUFFER head = {0};
    return !read_head(java, blob->address, &head) ||
           identity_of(java, blob, &head) == blob->identity;
}

void hotspot_destroy_blob(struct vm_code *code)
{
    vec_deinit(&((struct blob *)code)->notes);
    table_deinit(&((struct blob *)code)->known_scopes);
    free(code);
}

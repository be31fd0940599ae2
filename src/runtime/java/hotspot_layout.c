#include "runtime/java/hotspot_layout.h"

#include "base/text.h"

#define MOST_ENTRIES 4096
#define LONGEST_NAME 64
#define LARGEST_STRUCTURE (4 * KIB)

const char *const hotspot_exports[EXPORT_COUNT] = {
    "gHotSpotVMStructs",
    "gHotSpotVMStructEntryArrayStride",
    "gHotSpotVMStructEntryTypeNameOffset",
    "gHotSpotVMStructEntryFieldNameOffset",
    "gHotSpotVMStructEntryIsStaticOffset",
    "gHotSpotVMStructEntryOffsetOffset",
    "gHotSpotVMStructEntryAddressOffset",
    "gHotSpotVMTypes",
    "gHotSpotVMTypeEntryArrayStride",
    "gHotSpotVMTypeEntryTypeNameOffset",
    "gHotSpotVMTypeEntrySizeOffset",
    "_ZN12StubCodeDesc5_listE",
};

#define NEEDED(member, type, field)                                                                \
    {                                                                                              \
        type, field, offsetof(struct hotspot_layout, member), true                                 \
    }
#define IF_ANY(member, type, field)                                                                \
    {                                                                                              \
        type, field, offsetof(struct hotspot_layout, member), false                                \
    }

/* With no field, a row stands for its type's size. Rows that share a member are alternatives. */
static const struct row {
    const char *type, *field;
    size_t place;
    bool is_needed;
} rows[] = {
    NEEDED(major, "Abstract_VM_Version", "_vm_major_version"),
    NEEDED(heaps, "CodeCache", "_heaps"),
    NEEDED(array_length, "GrowableArrayBase", "_len"),
    NEEDED(array_length, "GenericGrowableArray", "_len"),
    NEEDED(array_data, "GrowableArray<int>", "_data"),
    NEEDED(heap_memory, "CodeHeap", "_memory"),
    NEEDED(heap_map, "CodeHeap", "_segmap"),
    NEEDED(heap_shift, "CodeHeap", "_log2_segment_size"),
    NEEDED(space_low, "VirtualSpace", "_low"),
    NEEDED(space_high, "VirtualSpace", "_high"),
    NEEDED(block_size, "HeapBlock", ""),
    NEEDED(block_used, "HeapBlock::Header", "_used"),
    NEEDED(blob_name, "CodeBlob", "_name"),
    NEEDED(blob_size, "CodeBlob", "_size"),
    NEEDED(blob_frame_size, "CodeBlob", "_frame_size"),
    IF_ANY(blob_code_begin, "CodeBlob", "_code_begin"),
    IF_ANY(blob_code_end, "CodeBlob", "_code_end"),
    IF_ANY(blob_code_offset, "CodeBlob", "_code_offset"),
    NEEDED(blob_data_offset, "CodeBlob", "_data_offset"),
    IF_ANY(blob_mutable_data, "CodeBlob", "_mutable_data"),
    IF_ANY(blob_relocation_size, "CodeBlob", "_relocation_size"),
    NEEDED(nmethod_size, "nmethod", ""),
    NEEDED(nmethod_method, "CompiledMethod", "_method"),
    NEEDED(nmethod_method, "nmethod", "_method"),
    NEEDED(nmethod_id, "nmethod", "_compile_id"),
    NEEDED(nmethod_level, "nmethod", "_comp_level"),
    NEEDED(nmethod_stubs, "nmethod", "_stub_offset"),
    NEEDED(nmethod_orig_pc, "nmethod", "_orig_pc_offset"),
    IF_ANY(deopt_begin, "CompiledMethod", "_deopt_handler_begin"),
    IF_ANY(deopt_mh_begin, "CompiledMethod", "_deopt_mh_handler_begin"),
    IF_ANY(deopt_offset, "nmethod", "_deopt_handler_offset"),
    IF_ANY(deopt_mh_offset, "nmethod", "_deopt_mh_handler_offset"),
    IF_ANY(scopes_begin, "CompiledMethod", "_scopes_data_begin"),
    IF_ANY(scopes_offset, "nmethod", "_scopes_data_offset"),
    NEEDED(pcs_offset, "nmethod", "_scopes_pcs_offset"),
    IF_ANY(pcs_end_offset, "nmethod", "_dependencies_offset"),
    IF_ANY(metadata_offset, "nmethod", "_metadata_offset"),
    IF_ANY(immutable_data, "nmethod", "_immutable_data"),
    IF_ANY(immutable_size, "nmethod", "_immutable_data_size"),
    NEEDED(desc_size, "PcDesc", ""),
    NEEDED(desc_pc, "PcDesc", "_pc_offset"),
    NEEDED(desc_scope, "PcDesc", "_scope_decode_offset"),
    NEEDED(method_const, "Method", "_constMethod"),
    NEEDED(const_size, "ConstMethod", ""),
    NEEDED(const_pool, "ConstMethod", "_constants"),
    NEEDED(const_flags, "ConstMethod", "_flags"),
    NEEDED(const_flags, "ConstMethod", "_flags._flags"),
    NEEDED(const_code_size, "ConstMethod", "_code_size"),
    NEEDED(const_name, "ConstMethod", "_name_index"),
    NEEDED(const_words, "ConstMethod", "_constMethod_size"),
    NEEDED(pool_size, "ConstantPool", ""),
    NEEDED(pool_holder, "ConstantPool", "_pool_holder"),
    IF_ANY(pool_file, "ConstantPool", "_source_file_name_index"),
    NEEDED(klass_name, "Klass", "_name"),
    IF_ANY(klass_file, "InstanceKlass", "_source_file_name_index"),
    NEEDED(klass_super, "Klass", "_super"),
    NEEDED(klass_pool, "InstanceKlass", "_constants"),
    IF_ANY(klass_fields, "InstanceKlass", "_fields"),
    IF_ANY(klass_field_count, "InstanceKlass", "_java_fields_count"),
    IF_ANY(klass_field_stream, "InstanceKlass", "_fieldinfo_stream"),
    NEEDED(symbol_length, "Symbol", "_length"),
    NEEDED(symbol_body, "Symbol", "_body"),
    NEEDED(heap, "Universe", "_collectedHeap"),
    NEEDED(heap_collections, "CollectedHeap", "_total_collections"),
    IF_ANY(first_thread, "Threads", "_thread_list"),
    IF_ANY(next_thread, "JavaThread", "_next"),
    IF_ANY(thread_list, "ThreadsSMRSupport", "_java_thread_list"),
    IF_ANY(list_length, "ThreadsList", "_length"),
    IF_ANY(list_threads, "ThreadsList", "_threads"),
    NEEDED(thread_object, "JavaThread", "_threadObj"),
    NEEDED(stack_base, "JavaThread", "_stack_base"),
    NEEDED(stack_size, "JavaThread", "_stack_size"),
    IF_ANY(pending_monitor, "JavaThread", "_current_pending_monitor"),
    IF_ANY(pending_monitor, "Thread", "_current_pending_monitor"),
    IF_ANY(owner_id, "JavaThread", "_monitor_owner_id"),
    IF_ANY(lock_stack, "JavaThread", "_lock_stack"),
    IF_ANY(lock_stack_top, "LockStack", "_top"),
    IF_ANY(lock_stack_base, "LockStack", "_base[0]"),
    IF_ANY(monitor_owner, "ObjectMonitor", "_owner"),
    IF_ANY(monitor_object, "ObjectMonitor", "_object"),
    IF_ANY(monitor_locker, "ObjectMonitor", "_stack_locker"),
    IF_ANY(oop_base, "Universe", "_narrow_oop._base"),
    IF_ANY(oop_base, "CompressedOops", "_narrow_oop._base"),
    IF_ANY(oop_base, "CompressedOops", "_base"),
    IF_ANY(oop_shift, "Universe", "_narrow_oop._shift"),
    IF_ANY(oop_shift, "CompressedOops", "_narrow_oop._shift"),
    IF_ANY(oop_shift, "CompressedOops", "_shift"),
    IF_ANY(klass_base, "Universe", "_narrow_klass._base"),
    IF_ANY(klass_base, "CompressedKlassPointers", "_narrow_klass._base"),
    IF_ANY(klass_base, "CompressedKlassPointers", "_base"),
    IF_ANY(klass_shift, "Universe", "_narrow_klass._shift"),
    IF_ANY(klass_shift, "CompressedKlassPointers", "_narrow_klass._shift"),
    IF_ANY(klass_shift, "CompressedKlassPointers", "_shift"),
    IF_ANY(flags, "JVMFlag", "flags"),
    IF_ANY(flag_count, "JVMFlag", "numFlags"),
    IF_ANY(flag_size, "JVMFlag", ""),
    IF_ANY(flag_name, "JVMFlag", "_name"),
    IF_ANY(flag_address, "JVMFlag", "_addr"),
};

static u64 *member_of(struct hotspot_layout *layout, const struct row *row)
{
    return (u64 *)((u8 *)layout + row->place);
}

static u64 *find_member(struct hotspot_layout *layout, const char *type, const char *field)
{
    array_each (row, rows)
        if (text_equal(row->field, field) && text_equal(row->type, type))
            return member_of(layout, row);
    return NULL;
}

static bool read_name(const struct vm *vm, u64 place, char name[LONGEST_NAME])
{
    vm_read_text(vm, vm_word(vm, place), name, LONGEST_NAME);
    return *name;
}

static u64 if_small(u64 number)
{
    return number < LARGEST_STRUCTURE ? number : ABSENT;
}

static void read_fields(const struct vm *vm, const u64 *table, struct hotspot_layout *layout)
{
    char type[LONGEST_NAME], field[LONGEST_NAME];
    u64 entry = table[EXPORT_FIELDS];
    for (unsigned i = 0; i < MOST_ENTRIES && read_name(vm, entry + table[EXPORT_FIELD_TYPE], type);
         i++, entry += table[EXPORT_FIELD_STRIDE]) {
        u64 *member = read_name(vm, entry + table[EXPORT_FIELD_NAME], field)
                          ? find_member(layout, type, field)
                          : NULL;
        if (member)
            *member = vm_number(vm, entry + table[EXPORT_FIELD_IS_STATIC], sizeof(u32))
                          ? vm_word(vm, entry + table[EXPORT_FIELD_ADDRESS])
                          : if_small(vm_word(vm, entry + table[EXPORT_FIELD_OFFSET]));
    }
}

static void read_sizes(const struct vm *vm, const u64 *table, struct hotspot_layout *layout)
{
    char type[LONGEST_NAME];
    u64 entry = table[EXPORT_TYPES];
    for (unsigned i = 0; i < MOST_ENTRIES && read_name(vm, entry + table[EXPORT_TYPE_NAME], type);
         i++, entry += table[EXPORT_TYPE_STRIDE]) {
        u64 *member = find_member(layout, type, "");
        if (member)
            *member = if_small(vm_word(vm, entry + table[EXPORT_TYPE_SIZE]));
    }
}

const char *hotspot_layout_read(const struct vm *vm, const u64 *exports,
                                struct hotspot_layout *layout)
{
    u64 table[EXPORT_COUNT];
    for (size_t i = 0; i < EXPORT_COUNT; i++)
        table[i] = exports[i] ? vm_word(vm, exports[i] + vm->setup.bias) : 0;
    array_each (row, rows)
        *member_of(layout, row) = ABSENT;
    read_fields(vm, table, layout);
    read_sizes(vm, table, layout);
    array_each (row, rows)
        if (row->is_needed && *member_of(layout, row) == ABSENT)
            return *row->field ? row->field : row->type;
    return NULL;
}

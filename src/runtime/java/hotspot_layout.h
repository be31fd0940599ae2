/*
 * Where HotSpot keeps what ferv reads. It says so itself, in the tables that it exports for
 * debuggers. A static field is given by its address, and a type by its size.
 */
#pragma once

#include "runtime/vm/vm.h"

#define ABSENT UINT64_MAX

/* Those that not every version has may be ABSENT. */
struct hotspot_layout {
    u64 major;
    u64 heaps, array_length, array_data, heap_memory, heap_map, heap_shift, space_low, space_high;
    u64 block_size, block_used;
    u64 blob_name, blob_size, blob_frame_size, blob_code_begin, blob_code_end, blob_code_offset;
    u64 blob_data_offset, blob_mutable_data, blob_relocation_size;
    u64 nmethod_size, nmethod_method, nmethod_id, nmethod_level, nmethod_stubs, nmethod_orig_pc;
    u64 deopt_begin, deopt_mh_begin, deopt_offset, deopt_mh_offset;
    u64 scopes_begin, scopes_offset, pcs_offset, pcs_end_offset, metadata_offset;
    u64 immutable_data, immutable_size, desc_size, desc_pc, desc_scope;
    u64 method_const, const_size, const_pool, const_flags, const_code_size, const_name, const_words;
    u64 pool_size, pool_holder, pool_file, klass_name, klass_file, klass_super, klass_pool;
    u64 klass_fields, klass_field_count, klass_field_stream;
    u64 symbol_length, symbol_body, heap, heap_collections;
    u64 first_thread, next_thread, thread_list, list_length, list_threads;
    u64 thread_object, stack_base, stack_size, pending_monitor, owner_id;
    u64 lock_stack, lock_stack_top, lock_stack_base, monitor_owner, monitor_object, monitor_locker;
    u64 oop_base, oop_shift, klass_base, klass_shift;
    u64 flags, flag_count, flag_size, flag_name, flag_address;
};

enum hotspot_export {
    EXPORT_FIELDS,
    EXPORT_FIELD_STRIDE,
    EXPORT_FIELD_TYPE,
    EXPORT_FIELD_NAME,
    EXPORT_FIELD_IS_STATIC,
    EXPORT_FIELD_OFFSET,
    EXPORT_FIELD_ADDRESS,
    EXPORT_TYPES,
    EXPORT_TYPE_STRIDE,
    EXPORT_TYPE_NAME,
    EXPORT_TYPE_SIZE,
    EXPORT_STUBS, /* only in a file that is not stripped */
    EXPORT_COUNT,
};

extern const char *const hotspot_exports[EXPORT_COUNT];

/* `exports` are addresses in the binary. Returns the first thing that it lacks, or NULL. */
const char *hotspot_layout_read(const struct vm *vm, const u64 *exports,
                                struct hotspot_layout *layout);

/*
 * Prints a row of runtime/ruby/ruby_layouts.c. It needs Ruby's internal headers.
 *
 * Up to 3.2 they are installed as one:  -O -include .../rb_mjit_min_header-3.2.2.h -I "$rubyhdrdir"
 * Later, take a release's source:       -I SOURCE -I SOURCE/include -I "$rubyarchhdrdir"
 */
#ifndef RUBY_VM_CORE_H
#define RUBY_EXPORT
#include "vm_core.h"

#include "internal/class.h"
#include "iseq.h"
#endif

#include "ruby/version.h"

#include "probe.h"

#define VERSION (RUBY_API_VERSION_MAJOR * 100 + RUBY_API_VERSION_MINOR)
#define STILL(type, member, offset) _Static_assert(offsetof(type, member) == offset, #member)

/* The likeliest to move of those that ruby_layouts.h has for all versions. */
STILL(rb_vm_t, ractor.set, 8);
STILL(rb_vm_t, ractor.main_thread, 40);
STILL(rb_thread_t, ractor, 24);
STILL(rb_thread_t, vm, 32);
STILL(rb_control_frame_t, iseq, 16);
STILL(rb_control_frame_t, ep, 32);
STILL(rb_iseq_t, body, 16);
STILL(struct rb_iseq_constant_body, location.pathobj, 64);
STILL(struct rb_iseq_constant_body, location.label, 80);
STILL(struct rb_iseq_constant_body, location.first_lineno, 88);
STILL(rb_method_entry_t, owner, 32);
STILL(rb_method_definition_t, original_id, 32);

int main(void)
{
    VALUE(version, VERSION);
    OFFSET(thread_context, rb_thread_t, ec);
#if VERSION >= 302
    OFFSET(thread_native, rb_thread_t, nt);
    OFFSET(native_id, struct rb_native_thread, thread_id);
#else
    OFFSET(native_id, rb_thread_t, thread_id);
#endif
    OFFSET(context_thread, rb_execution_context_t, thread_ptr);
    OFFSET(context_machine, rb_execution_context_t, machine);
    VALUE(frame_size, sizeof(rb_control_frame_t));
#if VERSION >= 301
    OFFSET(frame_jit, rb_control_frame_t, jit_return);
#endif
    OFFSET(body_lines, struct rb_iseq_constant_body, insns_info);
    VALUE(line_size, sizeof(struct iseq_insn_info_entry));
#if VERSION >= 303
    OFFSET(class_path, struct RClass_and_rb_classext_t, classext.classpath);
    OFFSET(class_attached, struct RClass_and_rb_classext_t,
           classext.as.singleton_class.attached_object);
#endif
    VALUE(singleton_flag, RUBY_FL_SINGLETON);
    VALUE(cache_kind, imemo_callcache);
    return 0;
}

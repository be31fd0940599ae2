/*
 * Prints a row of runtime/ruby/ruby_layouts.c. It needs Ruby's internal headers.
 *
 * Up to 3.2 they are installed as one:  -include .../rb_mjit_min_header-3.2.2.h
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

typedef struct rb_iseq_constant_body body;

static void print_threads(void)
{
    OFFSET(vm_ractors, rb_vm_t, ractor.set);
    OFFSET(vm_main_thread, rb_vm_t, ractor.main_thread);
    OFFSET(thread_context, rb_thread_t, ec);
#if VERSION >= 302
    OFFSET(thread_native, rb_thread_t, nt);
    OFFSET(native_id, struct rb_native_thread, thread_id);
#else
    OFFSET(native_id, rb_thread_t, thread_id);
#endif
    OFFSET(thread_mutex, rb_thread_t, interrupt_lock);
    OFFSET(context_thread, rb_execution_context_t, thread_ptr);
    OFFSET(context_machine, rb_execution_context_t, machine);
    VALUE(frame_size, sizeof(rb_control_frame_t));
#if VERSION >= 301
    OFFSET(frame_jit, rb_control_frame_t, jit_return);
#endif
}

static void print_code(void)
{
    OFFSET(body_path, body, location.pathobj);
    OFFSET(body_lines, body, insns_info);
    OFFSET(body_parent, body, parent_iseq);
    OFFSET(body_calls, body, call_data);
    VALUE(line_size, sizeof(struct iseq_insn_info_entry));
    VALUE(has_boxed_line, sizeof(((body *)0)->location.first_lineno) == sizeof(long));
    OFFSET(definition_id, rb_method_definition_t, original_id);
}

static void print_classes(void)
{
    VALUE(singleton_flag, RUBY_FL_SINGLETON);
#if VERSION >= 303
    OFFSET(class_path, struct RClass_and_rb_classext_t, classext.classpath);
    OFFSET(class_attached, struct RClass_and_rb_classext_t,
           classext.as.singleton_class.attached_object);
#elif VERSION == 302
    VALUE(class_variables, sizeof(struct RClass) + offsetof(rb_classext_t, iv_ptr));
    OFFSET(vm_shapes, rb_vm_t, shape_list);
    VALUE(shape_size, sizeof(rb_shape_t));
    OFFSET(shape_parent, rb_shape_t, parent_id);
#else
    OFFSET(class_extension, struct RClass, ptr);
    OFFSET(class_variables, rb_classext_t, iv_tbl);
#endif
}

int main(void)
{
    VALUE(version, VERSION);
    print_threads();
    print_code();
    print_classes();
    return 0;
}

/*
 * Prints a row for src/runtime/php/php_layout.c, and does not compile if a constant of php_layout.h
 * is wrong for the version: scripts/layouts/print php $(php-config --includes)
 */
#include <php.h>
#include <zend_generators.h>
#include <zend_vm_opcodes.h>

#include "../../src/runtime/php/php_layout.h"
#include "probe.h"

#define SAME(ours, theirs) _Static_assert((ours) == (theirs), #ours)
#define AT(ours, type, member) SAME(ours, offsetof(type, member))

AT(PHP_FRAME_OP, zend_execute_data, opline);
AT(PHP_FRAME_RESULT, zend_execute_data, return_value);
AT(PHP_FRAME_FUNCTION, zend_execute_data, func);
AT(PHP_FRAME_THIS, zend_execute_data, This.value);
AT(PHP_FRAME_INFO, zend_execute_data, This.u1.type_info);
AT(PHP_FRAME_CALLER, zend_execute_data, prev_execute_data);
SAME(PHP_FRAME_SIZE, ZEND_CALL_FRAME_SLOT * sizeof(zval));
SAME(PHP_SLOT_SIZE, sizeof(zval));
AT(PHP_FUNCTION_TYPE, zend_op_array, type);
AT(PHP_FUNCTION_FLAGS, zend_op_array, fn_flags);
AT(PHP_FUNCTION_NAME, zend_op_array, function_name);
AT(PHP_FUNCTION_SCOPE, zend_op_array, scope);
AT(PHP_FUNCTION_REQUIRED, zend_op_array, required_num_args);
SAME(PHP_FUNCTION_RESERVED_SLOTS, ZEND_MAX_RESERVED_RESOURCES);
AT(PHP_CLASS_NAME, zend_class_entry, name);
AT(PHP_STRING_TYPE, zend_string, gc.u.type_info);
AT(PHP_STRING_LENGTH, zend_string, len);
AT(PHP_STRING_TEXT, zend_string, val);
AT(PHP_OP_HANDLER, zend_op, handler);
AT(PHP_OP_RESULT, zend_op, result);
AT(PHP_OP_EXTENDED, zend_op, extended_value);
AT(PHP_OP_LINE, zend_op, lineno);
AT(PHP_OP_CODE, zend_op, opcode);
AT(PHP_OP_RESULT_TYPE, zend_op, result_type);
SAME(0, IS_UNUSED);
SAME(PHP_OP_SIZE, sizeof(zend_op));

SAME(PHP_TYPE_STRING, IS_STRING);
SAME(PHP_TYPE_MASK, GC_TYPE_MASK);
SAME(PHP_INTERNAL_FUNCTION, ZEND_INTERNAL_FUNCTION);
SAME(PHP_USER_FUNCTION, ZEND_USER_FUNCTION);
SAME(PHP_EVAL_CODE, ZEND_EVAL_CODE);
SAME(PHP_HAS_TYPE_HINTS, ZEND_ACC_HAS_TYPE_HINTS);
SAME(PHP_IS_TRAMPOLINE, ZEND_ACC_CALL_VIA_TRAMPOLINE);
SAME(PHP_CALL_HAS_THIS, ZEND_CALL_HAS_THIS);
SAME(PHP_CALL_TOP, ZEND_CALL_TOP);
SAME(PHP_CALL_GENERATOR, ZEND_CALL_GENERATOR);
SAME(PHP_DO_FCALL, ZEND_DO_FCALL);
SAME(PHP_INCLUDE_OR_EVAL, ZEND_INCLUDE_OR_EVAL);
SAME(PHP_FETCH_OBJ_R, ZEND_FETCH_OBJ_R);
SAME(PHP_DO_ICALL, ZEND_DO_ICALL);
SAME(PHP_DO_UCALL, ZEND_DO_UCALL);
SAME(PHP_DO_FCALL_BY_NAME, ZEND_DO_FCALL_BY_NAME);
SAME(PHP_HANDLE_EXCEPTION, ZEND_HANDLE_EXCEPTION);
SAME(PHP_YIELD_FROM, ZEND_YIELD_FROM);
SAME(PHP_VM_CALL, ZEND_VM_KIND_CALL);
SAME(PHP_VM_HYBRID, ZEND_VM_KIND_HYBRID);
#if PHP_VERSION_ID >= 80400
SAME(PHP_FRAMELESS_FIRST, ZEND_FRAMELESS_ICALL_0);
SAME(PHP_FRAMELESS_LAST, ZEND_FRAMELESS_ICALL_3);
#endif

int main(void)
{
    VALUE(version, PHP_MAJOR_VERSION * 100 + PHP_MINOR_VERSION);
    VALUE(api, ZEND_MODULE_API_NO);
    OFFSET(bailout, zend_executor_globals, bailout);
    OFFSET(frame, zend_executor_globals, current_execute_data);
    OFFSET(variable_count, zend_op_array, last_var);
    OFFSET(temporary_count, zend_op_array, T);
    OFFSET(op_count, zend_op_array, last);
    OFFSET(ops, zend_op_array, opcodes);
    OFFSET(file, zend_op_array, filename);
    OFFSET(first_line, zend_op_array, line_start);
    OFFSET(reserved, zend_op_array, reserved);
    OFFSET(generator_frame, zend_generator, execute_data);
    OFFSET(generator_inner, zend_generator, node.parent);
    OFFSET(generator_placeholder, zend_generator, execute_fake);
}

/* Ruby's objects, read with no `struct thread_reading`. */
#pragma once

#include "runtime/interpreter/interpreter.h"
#include "runtime/ruby/ruby_objects.h"

/* Returns its type, or 0. */
u64 ruby_read_object(struct code_reader memory, u64 value,
                     u64 words[static RUBY_OBJECT_SIZE / sizeof(u64)]);
/* Where they are, or 0. */
u64 ruby_array_items(struct code_reader memory, u64 array);
/* As far as a reader would copy it. */
bool ruby_string_is(struct code_reader memory, const struct ruby_layout *layout, u64 string,
                    const char *text);

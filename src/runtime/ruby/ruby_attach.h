/* Finds in a running Ruby what its binary does not say, and checks its layout against it. */
#pragma once

#include "runtime/interpreter/interpreter.h"
#include "runtime/ruby/ruby_layouts.h"

struct ruby_code {
    struct interpreter_code base;
    const struct ruby_layout *layout;
    u16 mutex_size;
    struct export vm;            /* from 3.3 on, a stripped binary does not have it */
    struct address_range zeroed; /* but it is among these variables */
    VEC(u64) tables;             /* the variables that may be the table of symbols */
};

bool ruby_attach(const struct interpreter_code *code, u64 bias, struct code_reader memory,
                 void *setup);

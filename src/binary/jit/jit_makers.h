/* The runtimes that write code as they run, and how each is made to name it. */
#pragma once

#include "binary/module.h"

/* The runtimes of which this is the program or the library, as a set of bits. */
u32 jit_makers_of_file(const char *path);
/* The same by the program's symbols, which loads them: for one that has a runtime built in. */
u32 jit_makers_of_program(struct module *program);
/* Whether the first of them is V8, whose code always keeps a frame pointer. */
bool jit_makers_keep_fp(u32 set);

/* Sentences, for JIT code that no file names; or that a file was written for but leaves out. */
const char *jit_advice(u32 set, bool has_file);

/* C++, Rust (both schemes), D, OCaml and Java names, made readable. */
#pragma once

/* Parameters are kept, so that overloads differ. NULL if it is not mangled. The caller frees. */
char *demangle(const char *name);

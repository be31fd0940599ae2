/* C++, Rust (both schemes), D, OCaml and Java names, made readable. */
#pragma once

/* Parameters are kept, so that overloads differ. NULL if it is not mangled. The caller frees. */
char *demangle(const char *name);
/* The same as perf shows it, with no parameters for C++. */
char *demangle_briefly(const char *name);
/* The first, for a name that may be GNAT's, which has no mark of its own. */
char *demangle_ada(const char *name);

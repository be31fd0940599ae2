/* The languages whose interpreters and virtual machines ferv reads. The programs in bpf/ include
 * this too. */
#pragma once

#include <stdbool.h>

/* The values are part of the file format. */
enum language {
    LANGUAGE_NONE,
    LANGUAGE_PYTHON,
    LANGUAGE_PHP,
    LANGUAGE_RUBY,
    LANGUAGE_JAVA,
    LANGUAGE_JAVASCRIPT,
    LANGUAGE_COUNT,
};

struct language_facts {
    const char *name;
    const char *module;      /* of its functions that have no source file */
    const char *lock;        /* that a thread must hold to run its code; NULL if it has none */
    const char *files[4];    /* how the names of the interpreter's own files start */
    const char *prefixes[8]; /* and those of its functions, in a program that has others too */
    bool has_jit;            /* if not, JIT code that it calls is a library's, such as numba's */
    bool is_vm;              /* its frames are on the native stack; see runtime/vm/vm.h */
    const char *hosts[3]; /* prefixes of what shares the interpreter's file, and is not its own */
};

const struct language_facts *language_facts(enum language language);
/* Whose interpreter a file is by its name alone, such as "php-fpm8.2" or "libpython3.12.so". */
enum language language_of_file(const char *name);
bool language_has_prefix(enum language language, const char *function);
bool language_has_host(enum language language, const char *function);

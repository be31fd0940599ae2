#include "base/language.h"

#include <ctype.h>

#include "base/text.h"

const struct language_facts *language_facts(enum language language)
{
    static const struct language_facts facts[LANGUAGE_COUNT] = {
        [LANGUAGE_PYTHON] = {.name = "Python",
                             .module = "[python]",
                             .lock = "the GIL",
                             .files = {"python", "libpython"},
                             .prefixes = {"Py", "_Py"}},
        [LANGUAGE_PHP] = {.name = "PHP",
                          .module = "[php]",
                          .files = {"php", "libphp", "lsphp"},
                          .prefixes = {"zend_", "_zend_", "ZEND_", "php_", "execute_ex", "zif_",
                                       "zim_"},
                          .has_jit = true},
        [LANGUAGE_RUBY] = {.name = "Ruby",
                           .module = "[ruby]",
                           .lock = "the GVL",
                           .files = {"ruby", "libruby"},
                           .prefixes = {"rb_", "ruby_", "vm_"},
                           .has_jit = true},
        [LANGUAGE_JAVA] = {.name = "Java",
                           .module = "[java]",
                           .files = {"libjvm"},
                           .prefixes = {"JVM_"},
                           .has_jit = true,
                           .is_vm = true},
        [LANGUAGE_JAVASCRIPT] = {.name = "JavaScript",
                                 .module = "[node]",
                                 .files = {"node", "nodejs", "libnode"},
                                 .prefixes = {"_ZN2v8", "_ZNK2v8", "Builtins_"},
                                 .is_vm = true,
                                 .hosts = {"_ZN4node", "_ZNK4node", "napi_"}},
    };
    return &facts[language];
}

enum language language_of_file(const char *name)
{
    for (enum language language = LANGUAGE_NONE + 1; language < LANGUAGE_COUNT; language++)
        array_each (start, language_facts(language)->files)
            if (*start && text_starts(name, *start) && !isalpha((u8)name[strlen(*start)]))
                return language;
    return LANGUAGE_NONE;
}

bool language_has_prefix(enum language language, const char *function)
{
    array_each (prefix, language_facts(language)->prefixes)
        if (*prefix && text_starts(function, *prefix))
            return true;
    return false;
}

bool language_has_host(enum language language, const char *function)
{
    array_each (prefix, language_facts(language)->hosts)
        if (*prefix && text_starts(function, *prefix))
            return true;
    return false;
}

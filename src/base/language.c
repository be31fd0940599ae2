#include "base/language.h"

#include <ctype.h>

#include "base/text.h"

const struct language_facts *language_facts(enum language language)
{
    static const struct language_facts facts[LANGUAGE_COUNT] = {
        [LANGUAGE_PYTHON] =
            {"Python", "[python]", "the GIL", {"python", "libpython"}, {"Py", "_Py"}, false},
        [LANGUAGE_PHP] = {"PHP",
                          "[php]",
                          0,
                          {"php", "libphp", "lsphp"},
                          {"zend_", "_zend_", "ZEND_", "php_", "execute_ex", "zif_", "zim_"},
                          true},
        [LANGUAGE_RUBY] =
            {"Ruby", "[ruby]", "the GVL", {"ruby", "libruby"}, {"rb_", "ruby_", "vm_"}, true},
        [LANGUAGE_JAVA] = {"Java", "[java]", 0, {"libjvm"}, {"JVM_"}, true, .is_vm = true},
        [LANGUAGE_JAVASCRIPT] = {"JavaScript",
                                 "[node]",
                                 0,
                                 {"node", "nodejs", "libnode"},
                                 {"_ZN2v8", "_ZNK2v8", "Builtins_"},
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

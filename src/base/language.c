#include "base/language.h"

const struct language_facts *language_facts(enum language language)
{
    static const struct language_facts facts[LANGUAGE_COUNT] = {
        [LANGUAGE_PYTHON] =
            {"Python", "[python]", "the GIL", {"python", "libpython"}, {"Py", "_Py"}},
        [LANGUAGE_PHP] = {"PHP",
                          "[php]",
                          0,
                          {"php", "libphp", "lsphp"},
                          {"zend_", "_zend_", "ZEND_", "php_", "execute_ex", "zif_", "zim_"}},
        [LANGUAGE_RUBY] =
            {"Ruby", "[ruby]", "the GVL", {"ruby", "libruby"}, {"rb_", "ruby_", "vm_"}},
    };
    return &facts[language];
}

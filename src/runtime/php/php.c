#include "runtime/php/php.h"

#include "runtime/php/php_reader.h"

static struct interpreter_code *detect(UNUSED struct image *image)
{
    return NULL;
}

const struct interpreter interpreter_php = {
    .language = LANGUAGE_PHP,
    .symbol = "execute_ex",
    .detect = detect,
    .reader = {php_seek, php_step, php_describe, php_locate},
};

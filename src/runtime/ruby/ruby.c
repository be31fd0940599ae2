#include "runtime/ruby/ruby.h"

#include "runtime/ruby/ruby_reader.h"

static struct interpreter_code *detect(UNUSED struct image *image)
{
    return NULL;
}

const struct interpreter interpreter_ruby = {
    .language = LANGUAGE_RUBY,
    .symbol = "ruby_init",
    .detect = detect,
    .reader = {ruby_seek, ruby_step, ruby_describe, ruby_locate},
};

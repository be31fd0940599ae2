#include "runtime/ruby/ruby_values.h"

u64 ruby_read_object(struct code_reader memory, u64 value,
                     u64 words[static RUBY_OBJECT_SIZE / sizeof(u64)])
{
    return ruby_is_object(value) && memory_read_all(memory, value, words, RUBY_OBJECT_SIZE)
               ? words[0] & RUBY_TYPE_MASK
               : 0;
}

u64 ruby_array_items(struct code_reader memory, u64 array)
{
    u64 words[RUBY_OBJECT_SIZE / sizeof(u64)];
    if (ruby_read_object(memory, array, words) != RUBY_ARRAY)
        return 0;
    return words[0] & RUBY_IS_EMBEDDED_ARRAY ? array + RUBY_ARRAY_EMBEDDED
                                             : words[RUBY_ARRAY_ITEMS / sizeof(u64)];
}

bool ruby_string_is(struct code_reader memory, const struct ruby_layout *layout, u64 string,
                    const char *text)
{
    u64 words[RUBY_OBJECT_SIZE / sizeof(u64)];
    char found[READING_TEXT_SIZE];
    if (ruby_read_object(memory, string, words) != RUBY_STRING)
        return false;
    struct ruby_bytes bytes = ruby_string_bytes(layout, string, words);
    size_t size = MIN(bytes.size, sizeof(found));
    return size == strlen(text) && memory_read_all(memory, bytes.address, found, size) &&
           memcmp(found, text, size) == 0;
}

#include "runtime/python/python_texts.h"

#include "base/text.h"
#include "runtime/interpreter/read.h"
#include "runtime/python/python_reader.h"

bool python_read_text(const struct interpreted_process *process, u64 object, buffer *text)
{
    const struct python_layout *layout = &((const struct python_setup *)process->setup)->layout;
    struct code_reader memory = process->memory;
    struct python_text found =
        python_text(layout, object, (u32)memory_word(memory, object + layout->at.text_state),
                    memory_word(memory, object + layout->at.text_length));
    u8 bytes[READING_TEXT_SIZE];
    size_t size = MIN(found.size, sizeof(bytes));
    if (!found.width ||
        !memory_read_all(memory, found.is_indirect ? memory_word(memory, found.data) : found.data,
                         bytes, size))
        return false;
    code_points_put(bytes, size, found.width, text);
    text->count--;
    return true;
}

bool python_is_text(const struct interpreted_process *process, u64 object, const char *wanted)
{
    AUTO_BUFFER text = {0};
    return python_read_text(process, object, &text) && text_equal(buffer_as_text(&text), wanted);
}

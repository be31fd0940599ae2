#include "runtime/python/python_thread_name.h"

#include "runtime/python/python_reader.h"
#include "runtime/python/python_texts.h"

#define WORD sizeof(u64)
#define MOST_ATTRIBUTES 256
#define DEEPEST_STACK 4096
#define HAS_INLINE_VALUES BIT(2)
#define HAS_MANAGED_DICT BIT(4)

/* A dictionary's keys. Its values lie beside them, unless it has an array of them. */
struct attributes {
    u64 keys, values;
};

static const struct python_layout *layout_of(const struct interpreted_process *process)
{
    return &((const struct python_setup *)process->setup)->layout;
}

/* From 3.11 an instance has a dictionary only if one is asked for. Until then, just its values. */
static u64 find_bare_values(const struct interpreted_process *process, u64 object, u64 type,
                            u64 *dict)
{
    const struct python_layout *layout = layout_of(process);
    struct code_reader memory = process->memory;
    u64 flags = memory_word(memory, type + layout->at.type_flags);
    if (layout->minor <= 10 || !(flags & HAS_MANAGED_DICT)) {
        *dict = memory_word(memory, object + memory_word(memory, type + layout->type_dict_offset));
        return 0;
    }
    *dict = memory_word(memory, object - (layout->is_free_threaded ? 1 : 3) * WORD);
    if (layout->minor == 11)
        return *dict ? 0 : memory_word(memory, object - 4 * WORD);
    if (layout->minor == 12)
        return *dict & 1 ? *dict + 1 : 0;
    return *dict || !(flags & HAS_INLINE_VALUES)
               ? 0
               : object + memory_word(memory, type + layout->type_basic_size);
}

static struct attributes find_attributes(const struct interpreted_process *process, u64 object)
{
    const struct python_layout *layout = layout_of(process);
    struct code_reader memory = process->memory;
    u64 type = memory_word(memory, object + layout->at.object_type), dict;
    u64 values = find_bare_values(process, object, type, &dict);
    return values
               ? (struct attributes){memory_word(memory, type + layout->type_shared_keys), values}
               : (struct attributes){memory_word(memory, dict + layout->at.dict_keys),
                                     memory_word(memory, dict + layout->at.dict_values)};
}

/* Entries follow a hash table. Each is a key and a value, and in some tables first a hash. */
static u64 find_first_key(const struct interpreted_process *process, u64 keys, u64 *stride)
{
    const struct python_layout *layout = layout_of(process);
    u64 shape = memory_word(process->memory, keys + WORD), table_size;
    bool has_hashes = layout->minor <= 10 || !(u8)(shape >> 16);
    if (layout->minor <= 10)
        table_size = shape <= UINT8_MAX ? shape : 2 * shape;
    else
        table_size = BIT(shape >> 8 & 31);
    *stride = (2 + has_hashes) * WORD;
    return keys + layout->keys_indices + table_size + has_hashes * WORD;
}

static u64 read_attribute(const struct interpreted_process *process, u64 object, const char *name)
{
    const struct python_layout *layout = layout_of(process);
    struct code_reader memory = process->memory;
    struct attributes own = find_attributes(process, object);
    u64 count = memory_word(memory, own.keys + layout->keys_count), stride;
    u64 key = find_first_key(process, own.keys, &stride);
    for (u64 i = 0; i < MIN(count, MOST_ATTRIBUTES); i++, key += stride)
        if (python_is_text(process, memory_word(memory, key), name))
            return memory_word(memory, own.values ? own.values + layout->values_items + i * WORD
                                                  : key + WORD);
    return 0;
}

/* The outermost that has a function. */
static u64 find_root_frame(const struct interpreted_process *process, u64 state)
{
    const struct python_layout *layout = layout_of(process);
    struct code_reader memory = process->memory;
    u64 frame = layout->thread_root_cframe
                    ? memory_word(memory, memory_word(memory, state + layout->thread_cframe) +
                                              layout->cframe_frame)
                    : memory_word(memory, state + layout->at.thread_frame);
    u64 root = 0;
    for (int depth = 0; frame && depth < DEEPEST_STACK; depth++) {
        u64 words[READING_OBJECT_SIZE / WORD];
        if (!memory_read_all(memory, frame, words,
                             ((const struct python_setup *)process->setup)->frame_size))
            return 0;
        if (!layout->at.frame_owner || ((u8 *)words)[layout->at.frame_owner] < PYTHON_OWNED_BY_LOOP)
            root = frame;
        frame = words[layout->at.frame_previous / WORD];
    }
    return root;
}

bool python_name_thread(const struct interpreted_process *process, const struct read_stack *stack,
                        buffer *name)
{
    const struct python_layout *layout = layout_of(process);
    struct code_reader memory = process->memory;
    if (!(stack->state & PYTHON_HAS_STATE) || stack->state & PYTHON_IS_FIRST)
        return false;
    u64 root = find_root_frame(process, stack->thread[0]);
    u64 code = memory_word(memory, root + layout->at.frame_code) & ~PYTHON_REFERENCE_TAGS;
    if (!python_is_text(process, memory_word(memory, code + layout->at.code_name),
                        layout->minor >= 11 ? "Thread._bootstrap" : "_bootstrap"))
        return false;
    u64 self = memory_word(memory, root + layout->at.frame_locals) & ~PYTHON_REFERENCE_TAGS;
    u64 text = read_attribute(process, self, "_name");
    return text && python_read_text(process, text, name);
}

#include "unwind/frame.h"

#include "base/cursor.h"
#include "event/abi.h"

#define FIRST_READ_SIZE (4 * KIB)

static bool holds_word(u64 start, u64 size, u64 address)
{
    return size >= sizeof(u64) && address - start <= size - sizeof(u64);
}

bool copy_ends_at_page(const struct arch *arch, u64 start, u64 size)
{
    return !size || -(start + size) % SMALLEST_PAGE <= arch->copy_shortfall;
}

/*
 * The kernel's copy stops at a page that the program has not touched, as in a large array. Reading
 * that page maps the shared page of zeros there, and so later copies go on past it.
 */
static void touch_pages_below(struct stack_memory *memory, u64 address)
{
    const struct code_reader *reader = &memory->live->reader;
    if (!memory->ends_at_page || address - memory->copy_start >= USER_STACK_MAX_SIZE)
        return;
    for (u8 byte;
         memory->touched < address && reader->read(reader->context, memory->touched, &byte, 1);)
        memory->touched += SMALLEST_PAGE;
}

static bool fetch_block(struct stack_memory *memory, u64 address)
{
    const struct live_memory *live = memory->live;
    if (!live)
        return false;
    /* Frames that follow the last block closely are a deep recursion, worth a long read. */
    bool is_dense = memory->block_size && address - memory->block_start < 2 * memory->block_size;
    memory->block_start = address;
    memory->block_size = live->reader.read(live->reader.context, address, memory->block,
                                           is_dense ? LIVE_BLOCK_SIZE : FIRST_READ_SIZE);
    if (live->lag)
        memory->lag = live->lag(live->reader.context);
    if (live->lag && memory->block_size)
        touch_pages_below(memory, address);
    return memory->block_size >= sizeof(u64);
}

void stack_memory_init(struct stack_memory *memory, const struct arch *arch, const u8 *copy,
                       u64 start, u64 size, const struct live_memory *live)
{
    memset(memory, 0, offsetof(struct stack_memory, block));
    memory->copy = copy;
    memory->copy_start = start;
    memory->copy_size = size;
    memory->live = live;
    memory->ends_at_page = copy_ends_at_page(arch, start, size);
    memory->touched = size ? ALIGN_UP(start + size, SMALLEST_PAGE) : start;
}

void stack_memory_add(struct stack_memory *memory, u64 address, const void *bytes, size_t size)
{
    memory->block_start = address;
    memory->block_size = size;
    memcpy(memory->block, bytes, size);
}

bool stack_memory_has_copy(const struct stack_memory *memory, u64 address)
{
    return holds_word(memory->copy_start, memory->copy_size, address);
}

bool stack_memory_read(struct stack_memory *memory, u64 address, u64 *word)
{
    if (stack_memory_has_copy(memory, address)) {
        *word = load_u64(memory->copy + (address - memory->copy_start), false);
        return true;
    }
    if (!holds_word(memory->block_start, memory->block_size, address) &&
        !fetch_block(memory, address)) {
        memory->ran_out = true;
        return false;
    }
    memory->live_words++;
    *word = load_u64(memory->block + (address - memory->block_start), false);
    return true;
}

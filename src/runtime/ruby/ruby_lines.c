/*
 * A function has an array of entries, each with a line, and an index that tells for each word of
 * code how many entries have begun by then. For the first 54 words it holds those counts, in 7 bits
 * each. For the others it has blocks with a bit for each word at which one begins.
 */
#include "runtime/ruby/ruby_lines.h"

#include "runtime/ruby/ruby_values.h"

#define LARGEST_FUNCTION (4 * MIB) /* in words */
#define COUNTED_WORDS 54
#define COUNTS_PER_WORD 9
#define COUNT_BITS 7
#define BLOCK_WORDS 512

struct line_table {
    u64 entries, unused;
    u32 count;
    u64 index;
};

struct index_block {
    u64 counts[2];
    u64 bits[BLOCK_WORDS / 64];
};

struct line_index {
    u64 counts[COUNTED_WORDS / COUNTS_PER_WORD];
    struct index_block blocks[];
};

/* Fails if the function has been freed. Another of its size may well have its addresses. */
static bool read_table(const struct interpreted_process *process,
                       const struct read_function *function, struct line_table *table)
{
    const struct ruby_setup *setup = process->setup;
    u64 body = function->address;
    u32 line = (u32)memory_word(process->memory, body + RUBY_BODY_FIRST_LINE);
    if (!(function->flags & RUBY_IS_CLAUSE) &&
        ruby_first_line(&setup->layout, line) != function->first_line)
        return false;
    return memory_read_all(process->memory, body + setup->layout.body_lines, table,
                           sizeof(*table)) &&
           (u32)memory_word(process->memory, body + RUBY_BODY_SIZE) == function->size &&
           memory_word(process->memory, body + RUBY_BODY_CODE) == function->detail;
}

/* Code that is made next may take the very addresses of the last. */
static bool is_in_file(const struct interpreted_process *process,
                       const struct read_function *function, const char *file)
{
    const struct ruby_setup *setup = process->setup;
    struct code_reader memory = process->memory;
    u64 path = memory_word(memory, function->address + RUBY_BODY_PATH),
        paths = ruby_array_items(memory, path);
    if (paths)
        path = memory_word(memory, paths + sizeof(u64)); /* the real one, if it has one */
    if (paths && !ruby_is_object(path))
        path = memory_word(memory, paths);
    return ruby_string_is(memory, &setup->layout, path, file);
}

static size_t index_size(u32 words)
{
    if (words < COUNTED_WORDS)
        return ALIGN_UP(words, COUNTS_PER_WORD) / COUNTS_PER_WORD * sizeof(u64);
    return sizeof(struct line_index) +
           ALIGN_UP(words - COUNTED_WORDS, BLOCK_WORDS) / BLOCK_WORDS * sizeof(struct index_block);
}

static u32 count_begun(const struct line_index *index, u32 word, u32 before)
{
    if (word < COUNTED_WORDS)
        return index->counts[word / COUNTS_PER_WORD] >> (word % COUNTS_PER_WORD * COUNT_BITS) &
               (BIT(COUNT_BITS) - 1);
    word -= COUNTED_WORDS;
    return before +
           (index->blocks[word / BLOCK_WORDS].bits[word % BLOCK_WORDS / 64] >> word % 64 & 1);
}

/* The pc is past the word that is running, so each row starts one later. */
static bool add_rows(const struct line_index *index, u32 words, const u8 *entries, u32 count,
                     size_t entry_size, line_rows *rows)
{
    u32 begun = 0;
    for (u32 word = 0; word < words; word++) {
        u32 now = count_begun(index, word, begun);
        if (now < begun || now > count)
            return false;
        if (now == begun)
            continue;
        i32 line;
        memcpy(&line, entries + (now - 1) * entry_size, sizeof(line));
        vec_push(rows, (struct line_row){word + 1, (u32)MAX(line, 0)});
        begun = now;
    }
    return begun == count;
}

bool ruby_read_lines(const struct interpreted_process *process,
                     const struct read_function *function, struct function_texts texts,
                     line_rows *rows)
{
    const struct ruby_setup *setup = process->setup;
    struct line_table table, after;
    if (function->size > LARGEST_FUNCTION || !read_table(process, function, &table) ||
        !table.count || table.count > function->size)
        return false;
    size_t entry_size = setup->layout.line_size, size = index_size(function->size);
    AUTO_FREE u8 *entries = xalloc(table.count * entry_size);
    AUTO_FREE struct line_index *index = xalloc(MAX(size, sizeof(*index)));
    return memory_read_all(process->memory, table.entries, entries, table.count * entry_size) &&
           memory_read_all(process->memory, table.index, index, size) &&
           read_table(process, function, &after) && after.entries == table.entries &&
           after.index == table.index && is_in_file(process, function, texts.file) &&
           add_rows(index, function->size, entries, table.count, entry_size, rows);
}

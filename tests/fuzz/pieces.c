#include "pieces.h"

#include <stdio.h>

#include "capture/process/process_memory.h"
#include "fuzz.h"

/* Watching this search would take most of the time. */
__attribute__((no_sanitize("coverage", "undefined"))) struct cursor find_piece(const pieces *all,
                                                                               u64 address)
{
    const u8 *start = NULL;
    size_t most = 0;
    vec_each (piece, all) {
        u64 offset = address - piece->address;
        if (offset < piece->size && piece->size - offset > most) {
            start = piece->bytes + offset;
            most = piece->size - offset;
        }
    }
    return cursor_over(start ? start : (const u8 *)"", most, false);
}

size_t read_pieces(void *all, u64 address, u8 *bytes, size_t size)
{
    struct cursor piece = find_piece(all, address);
    if (!cursor_left(&piece))
        return 0;
    memset(bytes, 0, size);
    memcpy(bytes, piece.at, MIN(size, cursor_left(&piece)));
    return size;
}

pieces list_pieces(const u8 *bytes, size_t size, size_t head)
{
    struct cursor input = cursor_from(cursor_over(bytes, size, false), head);
    pieces all = {0};
    while (cursor_left(&input) > sizeof(u64) + sizeof(u16)) {
        u64 address = cursor_u64(&input), length = cursor_u16(&input);
        length = MIN(length, cursor_left(&input));
        vec_push(&all, (struct piece){address, cursor_bytes(&input, length), length});
    }
    return all;
}

bool mutate_pieces(u8 *bytes, size_t size, size_t head, unsigned seed)
{
    pieces all = list_pieces(bytes, size, head);
    bool is_mine = all.count && rand_r(&seed) % 8;
    for (int left = is_mine ? 1 + rand_r(&seed) % 3 : 0; left; left--) {
        struct piece piece = all.items[(size_t)rand_r(&seed) % all.count];
        u64 pointer = all.items[(size_t)rand_r(&seed) % all.count].address;
        size_t offset = (size_t)rand_r(&seed) % (piece.size + 1) / sizeof(u64) * sizeof(u64);
        size_t width = MIN(sizeof(u64), piece.size - offset);
        u8 *word = bytes + (piece.bytes - bytes) + offset;
        if (rand_r(&seed) % 3 == 0)
            memcpy(word, &pointer, width);
        else if (width)
            LLVMFuzzerMutate(word, width, width);
    }
    vec_deinit(&all);
    return is_mine;
}

void print_piece(u64 address, const void *bytes, u16 size)
{
    fwrite(&address, sizeof(address), 1, stdout);
    fwrite(&size, sizeof(size), 1, stdout);
    fwrite(bytes, 1, size, stdout);
}

size_t read_and_print(void *context, u64 address, u8 *bytes, size_t size)
{
    struct snapshot *snapshot = context;
    struct cursor known = find_piece(&snapshot->kept, address);
    size = process_memory_read(snapshot->tid, address, bytes, size);
    if (size <= cursor_left(&known))
        return size;
    print_piece(address, bytes, (u16)MIN(size, snapshot->longest));
    vec_push(&snapshot->kept, (struct piece){address, xclone(bytes, size), size});
    return size;
}

void snapshot_deinit(struct snapshot *snapshot)
{
    vec_each (piece, &snapshot->kept)
        free((void *)piece->bytes);
    vec_deinit(&snapshot->kept);
}

#include "formats/books_io.h"

void books_write(buffer *bytes, const struct books *books)
{
    const u64 totals[] = {books->cpu_time, books->sampled_time, books->period, books->ended_threads,
                          GAP_CAUSE_COUNT};
    array_each (number, totals)
        buffer_uleb(bytes, *number);
    array_each (time, books->unsampled)
        buffer_uleb(bytes, *time);
    vec_each (gap, &books->gaps) {
        const u64 numbers[] = {gap->cause, (u32)(gap->pid + 1),   (u32)(gap->tid + 1),
                               gap->start, gap->end - gap->start, gap->time};
        array_each (number, numbers)
            buffer_uleb(bytes, *number);
        buffer_string(bytes, gap->comm);
    }
}

static enum gap_cause known_cause(u64 number)
{
    return number < GAP_CAUSE_COUNT ? (enum gap_cause)number : GAP_UNKNOWN;
}

bool books_read(struct cursor *cursor, struct books *books)
{
    books_deinit(books);
    books->cpu_time = cursor_uleb(cursor);
    books->sampled_time = cursor_uleb(cursor);
    books->period = cursor_uleb(cursor);
    books->ended_threads = cursor_uleb(cursor);
    for (u64 cause = 0, count = cursor_uleb(cursor); cause < count && !cursor->failed; cause++)
        books->unsampled[known_cause(cause)] += cursor_uleb(cursor);
    while (cursor_left(cursor)) {
        struct gap gap = {.cause = known_cause(cursor_uleb(cursor))};
        gap.pid = (i32)(cursor_uleb(cursor) - 1);
        gap.tid = (i32)(cursor_uleb(cursor) - 1);
        gap.start = cursor_uleb(cursor);
        u64 span = cursor_uleb(cursor);
        gap.end = gap.start + MIN(span, UINT64_MAX - gap.start);
        gap.time = cursor_uleb(cursor);
        gap.comm = cursor_string(cursor);
        if (!cursor->failed)
            books_add_gap(books, gap);
    }
    return !cursor->failed;
}

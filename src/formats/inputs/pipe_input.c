#include "formats/inputs/pipe_input.h"

#include <errno.h>
#include <poll.h>

#include "base/clock.h"
#include "base/file.h"
#include "event/abi.h"
#include "formats/layout.h"

#define READ_SIZE (256 * KIB)
/*
 * A saved recording is best read whole, as its names come last. It is told from a live one by how
 * it comes: with no pause, and so for no long time.
 */
#define PAUSE_MILLISECONDS 20
#define SHORTEST_WAIT (300 * MILLISECOND)
#define LONGEST_WAIT SECOND

struct pipe_input *pipe_input_create(int fd, u64 offset)
{
    struct pipe_input input = {.fd = fd, .offset = offset};
    return xclone(&input, sizeof(input));
}

void pipe_input_destroy(struct pipe_input *input)
{
    if (!input)
        return;
    fd_close(&input->fd);
    buffer_deinit(&input->bytes);
    free(input);
}

static bool has_news(int fd, int milliseconds)
{
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, milliseconds) != 0;
}

bool pipe_input_extend(struct pipe_input *input, struct cursor *unused)
{
    AUTO_FREE u8 *block = xalloc(READ_SIZE);
    size_t kept = cursor_left(unused);
    if (input->before_wait && !has_news(input->fd, 0))
        input->before_wait(input->context);
    ssize_t size = input->is_file
                       ? (ssize_t)file_read_at(input->fd, block, READ_SIZE, input->position)
                       : TEMP_FAILURE_RETRY(read(input->fd, block, READ_SIZE));
    if (size <= 0)
        return false;
    input->position += (u64)size;
    input->offset += input->bytes.count - kept;
    if (!input->bytes.count)
        buffer_put(&input->bytes, unused->at, kept);
    else if (kept < input->bytes.count)
        buffer_consume(&input->bytes, input->bytes.count - kept);
    buffer_put(&input->bytes, block, (size_t)size);
    *unused = cursor_over(input->bytes.items, input->bytes.count, unused->swap);
    return true;
}

struct pipe_input *pipe_input_look_ahead(struct pipe_input *input, struct cursor unused)
{
    AUTO_CLOSE int copy = file_create_temporary();
    if (input->before_wait)
        input->before_wait(input->context);
    if (copy < 0 || !file_write_all(copy, unused.at, cursor_left(&unused)))
        return NULL;
    bool is_whole = file_copy_rest(input->fd, copy);
    int cause = errno;
    fd_close(&input->fd);
    input->fd = fd_take(&copy);
    input->is_file = true;
    input->position = cursor_left(&unused);
    errno = cause;
    lseek(input->fd, 0, SEEK_SET);
    return is_whole ? pipe_input_create(dup(input->fd), 0) : NULL;
}

/* A recorder has described all of its events before it writes one of these. */
static bool has_begun(struct pipe_start *start, int copy, u64 copied)
{
    struct {
        struct perf_event_header header;
        u32 payload;
    } record = {0};
    u64 magic[2];
    if (file_read_at(copy, magic, sizeof(magic), 0) != sizeof(magic) || magic[0] != FILE_MAGIC ||
        magic[1] != PIPE_HEADER_SIZE)
        return false;
    start->next_record = MAX(start->next_record, PIPE_HEADER_SIZE);
    while (start->next_record + sizeof(record) <= copied &&
           file_read_at(copy, &record, sizeof(record), start->next_record) && record.header.size) {
        u32 type = record.header.type;
        if (type == PERF_RECORD_SAMPLE || type == RECORD_FINISHED_ROUND ||
            type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2)
            return true;
        start->next_record +=
            record.header.size + (type == RECORD_TRACING_DATA ? (u64)record.payload : 0);
    }
    return false;
}

bool pipe_start_is_enough(struct pipe_start *start, int source, int copy, u64 copied)
{
    if (!start->first_byte_time)
        start->first_byte_time = clock_now();
    if (!has_begun(start, copy, copied))
        return false;
    while (!has_news(source, PAUSE_MILLISECONDS))
        if (clock_now() - start->first_byte_time >= SHORTEST_WAIT)
            return true;
    return clock_now() - start->first_byte_time >= LONGEST_WAIT;
}

#include "base/out.h"

#include <errno.h>

#include "base/file.h"

void out_flush(struct out *out)
{
    if (out->fd == OUT_IN_MEMORY)
        return;
    if (!out->failure && !file_write_all(out->fd, out->text.items, out->text.count))
        out->failure = errno;
    out->text.count = 0;
}

void out_newline(struct out *out)
{
    buffer_u8(&out->text, '\n');
    if (out->text.count >= 64 * KIB)
        out_flush(out);
}

void out_line(struct out *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&out->text, format, arguments);
    va_end(arguments);
    out_newline(out);
}

struct error *out_finish(struct out *out)
{
    out_flush(out);
    buffer_deinit(&out->text);
    if (!out->failure || out->failure == EPIPE)
        return NULL;
    return error_new("cannot write the output: %s", strerror(out->failure));
}

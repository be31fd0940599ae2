#include "view/causes/words.h"

#include "base/file.h"
#include "view/names.h"

struct short_text time_text(double ns)
{
    return printable_duration((u64)MIN(ns + 0.5, (double)INT64_MAX));
}

const char *frame_name(const struct symbolizer *symbolizer, u32 frame)
{
    return frame == NO_FRAME ? NULL : symbolizer_function(symbolizer, frame)->name;
}

void frame_put(buffer *line, const struct symbolizer *symbolizer, u32 frame, size_t width)
{
    const struct named_frame *named = &symbolizer->frames.items[frame];
    brief_name_put(line, frame_name(symbolizer, frame), width);
    if (!named->file)
        return;
    buffer_text(line, " (");
    printable_put_short(
        line, function_file_label(symbolizer_function(symbolizer, frame), named->file), width);
    buffer_printf(line, ":%u)", named->line);
}

void frame_put_json(struct json *json, const struct symbolizer *symbolizer, u32 frame)
{
    const struct named_frame *named = frame == NO_FRAME ? NULL : &symbolizer->frames.items[frame];
    json_string(json, "symbol", frame_name(symbolizer, frame));
    json_string(json, "file", named ? named->file : NULL);
    if (named && named->file)
        json_integer(json, "line", named->line);
    else
        json_string(json, "line", NULL);
}

static const char *place_activity(const struct place *place)
{
    static const char *const words[] = {
        [ON_UNKNOWN] = "waiting",
        [ON_CPU] = "waiting for a CPU",
        [ON_LOCK] = "waiting for a lock",
        [ON_THREAD] = "waiting to be woken",
        [ON_CHILD] = "waiting for a child",
        [ON_TIMER] = "waiting for a timer",
        [ON_SOCKET] = "waiting on a socket",
        [ON_PIPE] = "waiting on a pipe",
        [ON_DISK] = "waiting for the disk",
        [ON_DEVICE] = "waiting on a device",
        [ON_EVENT] = "waiting for an event",
        [ON_MEMORY] = "waiting for pages",
    };
    return place->key.kind == WAIT_SLEEP                       ? "sleeping"
           : place->key.kind == WAIT_IO && !place->key.subject ? "waiting for I/O"
                                                               : words[place->key.subject];
}

const char *culprit_activity(const struct culprit *culprit)
{
    return culprit->place                     ? place_activity(culprit->place)
           : culprit->kind == SUSPECT_COMMAND ? "command"
                                              : "running";
}

void culprit_put_command(buffer *line, const struct culprit *culprit)
{
    buffer_u8(line, '\'');
    printable_put_short(line, culprit->brief_command ? culprit->brief_command : "?",
                        2 * NAME_WIDTH);
    buffer_u8(line, '\'');
}

void culprit_put(buffer *line, const struct summary_view *view, const struct culprit *culprit)
{
    if (culprit->kind == SUSPECT_COMMAND) {
        culprit_put_command(line, culprit);
    } else if (culprit->frame != NO_FRAME) {
        frame_put(line, view->symbolizer, culprit->frame, NAME_WIDTH);
    } else if (culprit->place) {
        printable_put(line, culprit->place->label);
    } else {
        buffer_text(line, view->recording->events.events.items[0].attr.exclude_kernel
                              ? "time that no sample saw, as in the kernel"
                              : "time that no sample saw");
    }
}

#include "cli/read_back.h"

#include "formats/output_file.h"

struct error *read_back_open(struct reading *reading, struct reading_settings *settings,
                             const struct record_request *request)
{
    const char *path = request->written ? request->written->path : request->output;
    settings->input = (struct replay_options){
        .path = path, .force = true, .shows_native = settings->input.shows_native};
    struct error *error = reading_open(reading, settings);
    settings->input.path = reading->replay.file.name = request->output;
    return error;
}

#include "cli/report_gmon.h"

#include <unistd.h>

#include "view/text/call_count_view.h"

struct error *report_gmon(const struct reading_settings *settings, const char *program,
                          bool as_json)
{
    struct input_file file = {0};
    struct gmon gmon = {0};
    struct call_counts counts = {0};
    struct out out = {.fd = STDOUT_FILENO};
    struct error *error = input_file_open(&file, settings->input.path, settings->input.force);
    error = error ? error : gmon_read(&gmon, file.bytes, file.size, file.name);
    if (input_file_changed(&file))
        error = error_first(input_file_change_error(file.name), error);
    error = error ? error : call_counts_init(&counts, &gmon, program);
    struct json json;
    json_init(&json, &out, JSON_ROW_A_LINE);
    if (!error)
        call_counts_print(&out, as_json ? &json : NULL, &counts, settings->demangles);
    call_counts_deinit(&counts);
    gmon_deinit(&gmon);
    input_file_close(&file);
    return error_first(error, out_finish(&out));
}

#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cli/records/dumping.h"
#include "cli/table/time_option.h"
#include "cli/text_file.h"
#include "view/records/sample_json.h"

struct settings {
    struct reading_settings reading;
    const char *output;
};

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {0, "to-json", "FILE", set_text, SETTING(output),
     "write the header and each sample here, in perf's schema; only -f replaces a file", 0},
    {0, "time", "START,STOP", add_times, SETTING(reading.filter),
     "only samples between these times, as for 'ferv script'", 0},
    MOOT('v', "verbose", NULL, "there is no more to say"),
    LACKING(0, "to-ctf", "FOLDER", "it does not write the Common Trace Format. Use --to-json."),
    LACKING(0, "all", NULL,
            "the schema has a place only for samples. 'ferv script --show-task-events "
            "--show-mmap-events' prints other records."),
    LACKING(0, "tod", NULL,
            "the schema has the samples' own times. Its header has real-time and clock-time, if "
            "the recording ties the two."),
    {0},
};

static u64 write_samples(struct reading *reading)
{
    struct sample_json writer;
    struct record record;
    u64 count = 0;
    reading->symbolizer.inlines = false;
    sample_json_begin(&writer,
                      (struct sample_json_setup){&reading->out, &reading->replay.recording,
                                                 &reading->profile.locations, &reading->symbolizer},
                      reading_date(reading));
    for (struct thread *thread;
         !reading->out.failure &&
         replay_next_in_times(&reading->replay, reading->filter, &record, &thread);
         count++)
        sample_json_add(&writer, thread, &record);
    sample_json_end(&writer);
    return count;
}

static struct error *convert(struct reading *reading, const struct settings *settings)
{
    AUTO_CLOSE int file = -1;
    struct stat status;
    if (!settings->reading.input.force && stat(settings->output, &status) == 0 &&
        S_ISREG(status.st_mode))
        return error_remedy(error_new("%s exists", settings->output), "Add -f to replace it.");
    TRY(text_file_open(settings->output, &file));
    reading->out.fd = file;
    u64 count = write_samples(reading);
    reading_warn_of_gaps(reading);
    if (!reading->out.failure)
        diag_note(&reading->console.diag, "wrote %" PRIu64 " sample%s to %s", count,
                  count == 1 ? "" : "s", settings->output);
    return NULL;
}

static struct error *run(char **arguments, UNUSED int *exit_code)
{
    struct settings settings = {.reading = READING_DEFAULTS};
    struct reading reading;
    struct error *error =
        options_parse(&data_convert_command, subcommand_words(arguments), &settings, NULL);
    if (!error && settings.output) {
        error = reading_open(&reading, &settings.reading);
        error = reading_close(&reading, error ? error : convert(&reading, &settings));
    } else if (!error) {
        error = error_remedy(error_usage("data convert needs a file to write"),
                             "Name it with --to-json FILE.");
    }
    filter_deinit(&settings.reading.filter);
    return error;
}

const struct command data_convert_command = {
    "data convert",
    "Write a recording's samples as JSON",
    NULL,
    {{input_options, SETTING(reading.input)}, {options, 0}},
    run,
};

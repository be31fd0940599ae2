#include <errno.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/reading.h"
#include "pipeline/inject/injection.h"
#include "view/text/header_view.h"

struct settings {
    struct reading_settings reading;
    struct injection_request request;
    const char *output;
    bool with_jit, is_verbose;
};

#define SETTING(member) offsetof(struct settings, member)
#define NO_GUESTS "it does not join a guest's recording to its host's. Read each by itself."
#define NO_NEW_MAPS                                                                                \
    "it copies the recording's maps as they are. -b and --buildid-all add the same ids in a "      \
    "table."
#define NO_TRACES "hardware traces are not decoded. Use 'perf inject' for that."

static const struct option options[] = {
    {'i', "input", "FILE", set_text, SETTING(reading.input.path),
     "the recording (default: standard input)", 0},
    {'o', "output", "FILE", set_text, SETTING(output), "its copy (default: standard output)", 0},
    {'j', "jit", NULL, set_true, SETTING(with_jit),
     "write each sampled function that was compiled or interpreted at run time as "
     "jitted-PID-N.so beside the copy, and map it there",
     0},
    {'b', "build-ids", NULL, set_true, SETTING(request.with_build_ids),
     "add the build ids of the files that were sampled", 0},
    {0, "buildid-all", NULL, set_true, SETTING(request.with_unsampled),
     "add those of all that were mapped", 0},
    {'f', "force", NULL, set_true, SETTING(reading.input.force),
     "read it even if it belongs to another user", 0},
    {'v', "verbose", NULL, set_true, SETTING(is_verbose), "list what was added", 0},
    {0, "symfs", "FOLDER", set_text, SETTING(reading.input.symfs),
     "look for the recorded machine's files under this folder", 0},
    MOOT('k', "vmlinux", "FILE", "the kernel's code is not read"),
    MOOT(0, "ignore-vmlinux", NULL, "the same"),
    MOOT(0, "kallsyms", "FILE", "nor are its names"),
    LACKING('s', "sched-stat", NULL,
            "it makes no samples of the scheduler's events. 'ferv record --off-cpu' records where "
            "threads wait, and for how long."),
    LACKING(0, "known-build-ids", "LIST",
            "it takes a build id only from the file. Give a folder that holds it with --symfs."),
    LACKING('B', "mmap2-buildids", NULL, NO_NEW_MAPS),
    LACKING(0, "mmap2-buildid-all", NULL, NO_NEW_MAPS),
    LACKING(0, "convert-callchain", NULL,
            "it copies samples as they are. 'ferv record -g' unwinds while it records."),
    LACKING(0, "guest-data", "OPTIONS", NO_GUESTS, OPTION_ATTACHED),
    LACKING(0, "guestmount", "FOLDER", NO_GUESTS),
    LACKING(0, "vm-time-correlation", "OPTIONS", NO_GUESTS, OPTION_ATTACHED),
    LACKING(0, "itrace", "OPTIONS", NO_TRACES, OPTION_ATTACHED),
    LACKING(0, "strip", NULL, NO_TRACES),
    {0},
};

static struct error *write_copy(struct reading *reading, struct settings *settings,
                                struct output_file *output, struct amendments *amendments)
{
    AUTO_FREE char *place = path_folder(output->is_pipe ? "" : settings->output);
    AUTO_FREE char *folder = realpath(place, NULL);
    if (settings->with_jit && !(settings->request.jit_folder = folder))
        return error_new("cannot find the folder %s: %s", place, strerror(errno));
    TRY(injection_prepare(&reading->replay, &settings->request, amendments));
    TRY(amended_copy_write(&reading->replay.file, &reading->console.diag, amendments, output));
    return output_file_commit(output);
}

static struct error *inject(struct reading *reading, struct settings *settings)
{
    if (!reading->replay.file.bytes)
        return error_remedy(error_usage("%s is a folder", settings->reading.input.path),
                            "inject copies one file.");
    struct output_file output;
    struct amendments amendments = {0};
    TRY(output_file_open(&output, settings->output));
    struct error *error = write_copy(reading, settings, &output, &amendments);
    struct out list = {.fd = STDERR_FILENO};
    for (size_t i = 0; !error && settings->is_verbose && i < amendments.build_ids.count; i++)
        build_id_print(&list, &amendments.build_ids.items[i]);
    output_file_close(&output);
    vec_deinit(&amendments.maps);
    vec_deinit(&amendments.build_ids);
    return error_first(error, out_finish(&list));
}

static struct error *run(char **arguments, UNUSED int *exit_code)
{
    struct settings settings = {.reading = READING_DEFAULTS, .output = "-"};
    struct reading reading;
    settings.reading.input.path = "-";
    TRY(options_parse(&inject_command, command_words(arguments), &settings, NULL));
    if (text_equal(settings.output, "-") && isatty(STDOUT_FILENO))
        return error_remedy(error_usage("the copy would go to the terminal"),
                            "Write it as: ferv inject --jit -i perf.data -o jit.data");
    struct error *error = reading_open(&reading, &settings.reading);
    return reading_close(&reading, error ? error : inject(&reading, &settings));
}

const struct command inject_command = {
    "inject", "Copy a recording, with the build ids and JIT code that other tools need",
    NULL,     {{options, 0}},
    run,
};

/* perf.data, with ferv's chunks in it, through to the views. No binary is opened. */
#include <sys/mman.h>

#include "analysis/code/accesses.h"

#include "base/file.h"
#include "cli/exporting.h"
#include "cli/records/dumping.h"
#include "fuzz.h"
#include "view/report/report_view.h"
#include "view/text/header_view.h"
#include "view/text/lock_view.h"
#include "view/text/script.h"

static void read_each(struct reading *reading, const struct export_settings *settings)
{
    const struct evlist *events = &reading->replay.recording.events;
    struct locations *locations = &reading->profile.locations;
    struct script_style style = {0};
    array_each (wish, style.fields.of_type)
        wish->added = ~0U & ~FIELD_TRACE;
    struct script_printer printer;
    script_printer_init(&printer, (struct script_setup){.out = &reading->out,
                                                        .style = &style,
                                                        .recording = &reading->replay.recording,
                                                        .arch = reading->replay.arch,
                                                        .locations = locations,
                                                        .symbolizer = &reading->symbolizer});
    struct accesses accesses;
    accesses_init(&accesses, events, &settings->reading.filter, locations, &reading->symbolizer);
    struct record record;
    header_print_text(&reading->out, &reading->replay.recording);
    for (struct thread *thread; replay_next(&reading->replay, &record, &thread);) {
        script_print(&printer, thread, &record,
                     locations_find(locations, thread, record_cpu_mode(&record), record.sample.ip,
                                    record.time));
        accesses_add(&accesses, thread, &record);
        reading->out.text.count = 0;
    }
    accesses_deinit(&accesses);
    script_printer_deinit(&printer);
}

static void report_all(struct reading *reading, const struct export_settings *settings)
{
    struct report_options options = {.filter = &settings->reading.filter, .with_children = true};
    reading_print_summary(reading, &settings->reading, false);
    struct report report;
    error_destroy(sort_order_parse(&options.order, "comm,dso,symbol"));
    report_init(&report, (struct report_setup){.profile = &reading->profile,
                                               .symbolizer = &reading->symbolizer,
                                               .tree = reading_build_tree(reading, false),
                                               .options = &options});
    report_print_text(
        &reading->out,
        &(struct report_style){.name_width = 80,
                               .graph = {.layout = GRAPH_FRACTAL, .options = GRAPH_OF_CALLERS}},
        &report, &reading->replay.recording.events);
    report_deinit(&report);
}

static void list_locks(struct reading *reading)
{
    struct locks locks;
    struct holders holders;
    struct record record;
    locks_init(&locks, &reading->replay.recording, &reading->profile.locations,
               &reading->symbolizer);
    replay_keep_history(&reading->replay, &reading->profile);
    for (struct thread *thread; replay_next(&reading->replay, &record, &thread);)
        locks_add(&locks, thread, &record);
    locks_finish(&locks);
    holders_init(&holders, &locks, &reading->profile);
    locks_print(&reading->out, NULL, &holders, LOCKS_BY_TOTAL, 10);
    holders_deinit(&holders);
    locks_deinit(&locks);
}

/* It prints several times the input, which is not kept. */
static void dump(struct reading *reading, bool lists_maps)
{
    AUTO_CLOSE int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    struct dump_settings settings = {
        .dumps = !lists_maps, .lists_maps = lists_maps, .with_topology = true};
    reading->out.fd = nowhere;
    reading_print_header(reading, &settings);
    reading_dump(reading, &settings);
}

void fuzz_recording(const u8 *bytes, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("input", 0);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    struct export_settings settings = EXPORT_DEFAULTS;
    struct reading reading;
    file_write_all(fd, bytes, size);
    settings.reading.input = (struct replay_options){.path = path,
                                                     .force = true,
                                                     .symfs = "/dev/null",
                                                     .kallsyms = "/dev/null",
                                                     .cache = "/dev/null"};
    for (size_t way = 0; way < 7; way++) {
        settings.reading.critical_path = way == 4;
        settings.reading.filter.calls.slowest = way == 5 ? 50 : 0;
        struct error *error = reading_open(&reading, &settings.reading);
        reading.out.fd = OUT_IN_MEMORY;
        settings.format = &export_formats[size / 8 % 6];
        if (!error && way == 6)
            dump(&reading, size / 8 % 2);
        else if (!error && way == 3)
            list_locks(&reading);
        else if (!error && way >= 2)
            error = reading_export(&reading, &settings, NULL);
        else if (!error)
            (way ? report_all : read_each)(&reading, &settings);
        error_destroy(reading_close(&reading, error));
    }
}

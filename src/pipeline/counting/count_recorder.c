#include "pipeline/counting/count_recorder.h"

#include "capture/counting/cpu_seats.h"
#include "event/tracefs.h"
#include "formats/stat/count_features.h"
#include "pipeline/record/recording_file.h"

static void describe_events(struct evlist *written, const struct evlist *events)
{
    vec_each (event, &events->events) {
        struct perf_event_attr attr = event->attr;
        attr.sample_type = PERF_SAMPLE_IDENTIFIER;
        attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        /* A clock leaves out the kernel only in name, and perf pairs events by these bits. */
        if (event_counts_time(&attr))
            attr.exclude_kernel = attr.exclude_hv = 0;
        evlist_add(written, &attr, event->name);
        evlist_add_id(written, (u32)written->events.count - 1, written->events.count);
    }
    vec_each (pmu, &events->pmu_names)
        evlist_name_pmu(written, pmu->type, pmu->name);
}

struct error *count_recorder_open(struct count_recorder *recorder, const struct evlist *events,
                                  const struct count_file_setup *setup, char *const *command_line,
                                  const char *path)
{
    struct recording *recording = &recorder->recording;
    *recorder = (struct count_recorder){.events = events, .setup = *setup, .file.fd = -1};
    recording_describe_host(recording);
    recording->target = "counts";
    for (char *const *word = command_line; *word; word++)
        vec_push(&recording->command_line, *word);
    topology seats = {0};
    cpu_seats_read(&seats);
    count_features_add(recording, &seats);
    vec_deinit(&seats);
    describe_events(&recording->events, events);
    tracefs_describe(events, &recording->tracing_data);
    return output_file_open(&recorder->file, path);
}

void count_recorder_add(struct count_recorder *recorder, const struct count_reading *reading)
{
    const struct counts *total = reading->total;
    bool is_interval = recorder->setup.interval;
    if (!recorder->writer.file) {
        recording_set_fact(&recorder->recording, FACT_WALL_TIME, total->wall);
        recorder->failure = output_file_commit(&recorder->file);
        writer_init(&recorder->writer, &recorder->file, &recorder->recording, 0);
        count_file_start(&recorder->writer, recorder->events, total, &recorder->setup);
    }
    count_file_add(&recorder->writer, recorder->events, total,
                   is_interval ? reading->elapsed : total->wall, is_interval);
}

struct error *count_recorder_close(struct count_recorder *recorder)
{
    struct error *error = recorder->failure;
    if (recorder->writer.file) {
        writer_finish(&recorder->writer);
        error = error_first(error, writer_error(&recorder->writer));
        writer_deinit(&recorder->writer);
    }
    if (recorder->events)
        output_file_close(&recorder->file);
    recording_deinit(&recorder->recording);
    return error;
}

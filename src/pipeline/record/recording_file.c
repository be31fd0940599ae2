#include "pipeline/record/recording_file.h"

#include "capture/host.h"
#include "event/tracefs.h"
#include "event/waiting.h"
#include "formats/chunks.h"

#define CLOCK_DATA_VERSION 1

static void describe_commands(struct recording *recording, const struct record_request *request)
{
    struct target target = request->target;
    char *const program[] = {target.command ? *target.command : NULL, NULL};
    for (char *const *word = request->command_line; *word; word++)
        if (word == request->command_line || !request->omits_cmdlines)
            vec_push(&recording->command_line, *word);
    if (target.command && request->omits_cmdlines)
        target.command = program;
    AUTO_FREE char *description = target_describe(&target);
    recording->target = strpool_add(&recording->strings, description);
}

static void describe_clock(struct recording *recording, clockid_t clock)
{
    struct timespec resolution = {0};
    buffer *reference = recording_add_feature(recording, FEATURE_CLOCK_DATA);
    clock_getres(clock, &resolution);
    buffer_u64(recording_add_feature(recording, FEATURE_CLOCK_RESOLUTION),
               timespec_to_ns(resolution));
    buffer_u32(reference, CLOCK_DATA_VERSION);
    buffer_u32(reference, (u32)clock);
    buffer_u64(reference, clock_read(CLOCK_REALTIME));
    buffer_u64(reference, clock_read(clock));
}

void recording_describe_host(struct recording *recording)
{
    struct strpool *strings = &recording->strings;
    struct host_facts host;
    host_facts_read(&host);
    recording->host = (struct host){
        .name = strpool_add(strings, host.names.nodename),
        .os_release = strpool_add(strings, host.names.release),
        .arch = strpool_add(strings, host.names.machine),
        .cpu = *host.cpu ? strpool_add(strings, host.cpu) : NULL,
        .cpus_online = host.cpus_online,
        .cpus_available = host.cpus_available,
        .memory_kib = host.memory_kib,
    };
    recording->tool_version = "ferv " FERV_VERSION;
    recording_set_fact(recording, FACT_BOOT, host.boot);
    recording_set_fact(recording, FACT_START_DATE, clock_read(CLOCK_REALTIME));
}

static void describe_run(struct recording *recording, const struct record_request *request)
{
    recording_describe_host(recording);
    describe_commands(recording, request);
    recording->compression_level = request->compression_level;
    recording->is_compressed = request->compression_level != 0;
    if (request->has_unasked_cpus)
        recording_set_fact(recording, FACT_UNASKED_CPUS, 1);
    if (request->has_clock)
        describe_clock(recording, request->clock);
}

/* In the file each event has one id, however many threads and CPUs it was opened on. */
static void describe_events(struct evlist *written, const struct record_request *request, u32 count)
{
    for (u32 i = 0; i < count; i++) {
        const struct event *live = &request->events.events.items[i];
        struct perf_event_attr attr =
            sampling_as_written(&live->attr, i == 0, count == 1 && !request->sampling.with_waits);
        sampling_keep_in_written(&request->sampling, &live->attr, &attr);
        attr.context_switch = i == 0 && request->sampling.with_switches;
        evlist_add(written, &attr, live->name)->group = live->group;
    }
    if (request->sampling.with_waits) {
        struct perf_event_attr attr = sampling_of_waits(&written->events.items[0].attr);
        evlist_add(written, &attr, WAITING_EVENT);
    }
    vec_each (pmu, &request->events.pmu_names)
        evlist_name_pmu(written, pmu->type, pmu->name);
    for (u32 i = 0; i < written->events.count; i++) {
        evlist_add_id(written, i, i + 1);
        if (request->has_clock)
            written->events.items[i].attr.clockid = request->clock;
    }
}

struct error *recording_file_open(struct recording_file *file, const struct record_request *request,
                                  const char *path)
{
    *file = (struct recording_file){.file.fd = -1};
    describe_run(&file->recording, request);
    return output_file_open(&file->file, path);
}

static void write_record(void *context, struct record *record)
{
    struct recording_file *file = context;
    struct record shifted;
    if (file->shift) {
        shifted = *record;
        clock_shift_record(file->shift, record = &shifted);
    }
    if (record->type == PERF_RECORD_SAMPLE) {
        file->first_time = file->samples++ ? MIN(file->first_time, record->time) : record->time;
        file->last_time = MAX(file->last_time, record->time);
    }
    writer_add(&file->writer, record);
}

static void take_record(void *context, struct record *record)
{
    struct recording_file *file = context;
    if (file->flight.size_a_cpu)
        flight_buffer_add(&file->flight, &file->names, record);
    else
        write_record(file, record);
}

void recording_file_start(struct recording_file *file, const struct record_request *request,
                          struct observer *observer)
{
    describe_events(&file->recording.events, request, observer->setup.event_count);
    tracefs_describe(&request->events, &file->recording.tracing_data);
    file->bookkeeper = &observer->bookkeeper;
    name_store_init(&file->names, &observer->live.machine, &file->writer);
    file->names.omits_source = request->omits_source;
    file->names.lists_all_build_ids = request->lists_all_build_ids;
    file->names.shift = file->shift;
    file->notes_sample_times = request->notes_sample_times;
    flight_buffer_init(&file->flight, &file->recording.events, request->plan.kept_size);
    writer_init(&file->writer, &file->file, &file->recording,
                request->sampling.with_waits ? WAITS_LATENESS : 0);
    file->keeps_cmdlines = !request->omits_cmdlines;
    cmdline_watch_init(&file->cmdlines,
                       &(struct cmdline_watch_setup){.machine = &observer->live.machine,
                                                     .sink = {take_record, file},
                                                     .clock = SYSTEM_CLOCK,
                                                     .proc = "/proc"});
}

void recording_file_add(void *context, struct record *record)
{
    struct recording_file *file = context;
    if (record->type == PERF_RECORD_SAMPLE && !file->flight.size_a_cpu)
        name_store_note(&file->names, machine_thread(file->names.machine, record->pid, record->tid),
                        &file->recording.events.events.items[record->event].attr, record);
    if (file->keeps_cmdlines)
        cmdline_watch_add(&file->cmdlines, record);
    take_record(file, record);
}

/* What compression will make of the latest records is not known yet. */
u64 recording_file_size(const struct recording_file *file)
{
    const struct writer *writer = &file->writer;
    return writer->written + (writer->compressor ? 0 : writer->records.count) + file->flight.size;
}

/* They would be of samples that are gone too. */
static void write_books(struct recording_file *file)
{
    struct books *books = &file->recording.books, unwanted = {0};
    if (file->flight.cut_time) {
        bookkeeper_close(file->bookkeeper, &unwanted);
        books_deinit(&unwanted);
    } else if (bookkeeper_close(file->bookkeeper, books)) {
        vec_each (gap, &books->gaps) {
            gap->start = clock_shift_time(file->shift, gap->start);
            gap->end = clock_shift_time(file->shift, gap->end);
        }
        chunk_write_books(&file->writer.ready, &file->recording);
    }
}

void recording_file_finish(struct recording_file *file, const struct diag *diag)
{
    flight_buffer_empty(&file->flight, &file->names, &(struct record_sink){write_record, file});
    chunk_write_facts(&file->writer.ready, &file->recording);
    write_books(file);
    writer_flush(&file->writer);
    if (!name_store_finish(&file->names, &file->recording, diag))
        diag_warn(diag, "not all names were saved: reading this recording will need the programs' "
                        "files as they are now");
    if (file->notes_sample_times) {
        buffer *times = recording_add_feature(&file->recording, FEATURE_SAMPLE_TIME);
        buffer_u64(times, file->first_time);
        buffer_u64(times, file->last_time);
    }
    writer_finish(&file->writer);
}

void recording_file_close(struct recording_file *file)
{
    cmdline_watch_deinit(&file->cmdlines);
    flight_buffer_deinit(&file->flight);
    name_store_deinit(&file->names);
    writer_deinit(&file->writer);
    output_file_close(&file->file);
    recording_deinit(&file->recording);
}

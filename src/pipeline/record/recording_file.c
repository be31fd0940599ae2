#include "pipeline/record/recording_file.h"

#include "capture/host.h"
#include "event/tracefs.h"
#include "event/waiting.h"
#include "formats/chunks.h"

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
}

/* In the file each event has one id, however many threads and CPUs it was opened on. */
static void describe_events(struct evlist *written, const struct record_request *request, u32 count)
{
    for (u32 i = 0; i < count; i++) {
        const struct event *live = &request->events.events.items[i];
        struct perf_event_attr attr =
            sampling_as_written(&live->attr, i == 0, count == 1 && !request->sampling.with_waits);
        attr.context_switch = i == 0 && request->sampling.with_switches;
        evlist_add(written, &attr, live->name);
    }
    if (request->sampling.with_waits) {
        struct perf_event_attr attr = sampling_of_waits(&written->events.items[0].attr);
        evlist_add(written, &attr, WAITING_EVENT);
    }
    vec_each (pmu, &request->events.pmu_names)
        evlist_name_pmu(written, pmu->type, pmu->name);
    for (u32 i = 0; i < written->events.count; i++)
        evlist_add_id(written, i, i + 1);
}

struct error *recording_file_open(struct recording_file *file, const struct record_request *request,
                                  const char *path)
{
    *file = (struct recording_file){.file.fd = -1};
    describe_run(&file->recording, request);
    return output_file_open(&file->file, path);
}

static void write_record(void *writer, struct record *record)
{
    writer_add(writer, record);
}

void recording_file_start(struct recording_file *file, const struct record_request *request,
                          struct observer *observer)
{
    describe_events(&file->recording.events, request, observer->setup.event_count);
    tracefs_describe(&request->events, &file->recording.tracing_data);
    file->bookkeeper = &observer->bookkeeper;
    name_store_init(&file->names, &observer->live.machine, &file->writer);
    file->names.omits_source = request->omits_source;
    writer_init(&file->writer, &file->file, &file->recording,
                request->sampling.with_waits ? WAITS_LATENESS : 0);
    file->keeps_cmdlines = !request->omits_cmdlines;
    cmdline_watch_init(&file->cmdlines,
                       &(struct cmdline_watch_setup){.machine = &observer->live.machine,
                                                     .sink = {write_record, &file->writer},
                                                     .clock = SYSTEM_CLOCK,
                                                     .proc = "/proc"});
}

void recording_file_add(void *context, struct record *record)
{
    struct recording_file *file = context;
    if (record->type == PERF_RECORD_SAMPLE)
        name_store_note(&file->names, machine_thread(file->names.machine, record->pid, record->tid),
                        &file->recording.events.events.items[record->event].attr, record);
    if (file->keeps_cmdlines)
        cmdline_watch_add(&file->cmdlines, record);
    writer_add(&file->writer, record);
}

void recording_file_finish(struct recording_file *file, const struct diag *diag)
{
    chunk_write_facts(&file->writer.ready, &file->recording);
    if (bookkeeper_close(file->bookkeeper, &file->recording.books))
        chunk_write_books(&file->writer.ready, &file->recording);
    writer_flush(&file->writer);
    if (!name_store_finish(&file->names, &file->recording, diag))
        diag_warn(diag, "not all names were saved: reading this recording will need the programs' "
                        "files as they are now");
    writer_finish(&file->writer);
}

void recording_file_close(struct recording_file *file)
{
    cmdline_watch_deinit(&file->cmdlines);
    name_store_deinit(&file->names);
    writer_deinit(&file->writer);
    output_file_close(&file->file);
    recording_deinit(&file->recording);
}

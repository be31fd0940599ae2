#include "view/records/sample_json.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "event/chain.h"
#include "formats/features.h"
#include "formats/layout.h"

static void put_text(struct json *json, const char *key, const char *text)
{
    json_string(json, key, text ? text : "");
}

static void put_headers(struct json *json, const struct recording *recording, u64 date)
{
    const struct host *host = &recording->host;
    struct cursor cpu_id = recording_feature(recording, FEATURE_CPU_ID);
    time_t seconds = (time_t)(date / SECOND);
    struct tm parts;
    char text[64] = "";
    if (gmtime_r(&seconds, &parts))
        strftime(text, sizeof(text), "%FT%TZ", &parts);
    cursor_u32(&cpu_id);
    json_open(json, "headers", '{');
    json_integer(json, "header-version", 1);
    json_string(json, "captured-on", text);
    json_integer(json, "data-offset", recording->data_offset);
    json_integer(json, "data-size", recording->data_size);
    json_integer(json, "feat-offset", recording->data_offset + recording->data_size);
    put_text(json, "hostname", host->name);
    put_text(json, "os-release", host->os_release);
    put_text(json, "arch", host->arch);
    put_text(json, "cpu-desc", host->cpu);
    put_text(json, "cpuid", cursor_string(&cpu_id));
    json_integer(json, "nrcpus-online", host->cpus_online);
    json_integer(json, "nrcpus-avail", host->cpus_available);
    struct clock_reference reference;
    if (feature_read_clock(recording, &reference)) {
        json_integer(json, "clockid", reference.clock);
        json_integer(json, "clock-time", reference.time);
        json_integer(json, "real-time", reference.date);
    }
    put_text(json, "perf-version", recording->tool_version);
    json_open(json, "cmdline", '[');
    vec_each (word, &recording->command_line)
        json_string(json, NULL, *word);
    json_close(json, ']');
    json_close(json, '}');
}

void sample_json_begin(struct sample_json *writer, struct sample_json_setup setup, u64 date)
{
    *writer = (struct sample_json){.setup = setup};
    json_init(&writer->json, setup.out, JSON_VALUE_A_LINE);
    json_open(&writer->json, NULL, '{');
    json_integer(&writer->json, "linux-perf-json-version", 1);
    put_headers(&writer->json, setup.recording, date);
    json_open(&writer->json, "samples", '[');
}

static void put_frame(struct sample_json *writer, u64 address, u32 location)
{
    struct symbolizer *symbolizer = writer->setup.symbolizer;
    u32 frame = names_own_frame(symbolizer_name(symbolizer, location));
    const struct function *function = symbolizer_function(symbolizer, frame);
    char text[24];
    snprintf(text, sizeof(text), "0x%" PRIx64, address);
    json_open(&writer->json, NULL, '{');
    json_string(&writer->json, "ip", text);
    if (function->key.kind != FUNCTION_UNKNOWN) {
        json_string(&writer->json, "symbol", function->name);
        json_string(&writer->json, "dso", function->key.dso);
    }
    json_close(&writer->json, '}');
}

static void put_chain(struct sample_json *writer, const struct thread *thread,
                      const struct perf_event_attr *attr, const struct record *record)
{
    struct locations *locations = writer->setup.locations;
    struct chain_reader chain = chain_read(attr, record);
    struct chain_frame frame;
    locations_of_stack(locations, thread, attr, record, &writer->frames);
    json_open(&writer->json, "callchain", '[');
    for (size_t i = 0; chain_next(&chain, &frame); i++)
        put_frame(writer, frame.address, writer->frames.items[i].location);
    if (!writer->frames.count)
        put_frame(writer, record->sample.ip,
                  locations_find(locations, thread, record_cpu_mode(record), record->sample.ip,
                                 record->time));
    json_close(&writer->json, ']');
}

void sample_json_add(struct sample_json *writer, const struct thread *thread,
                     const struct record *record)
{
    const struct perf_event_attr *attr =
        &writer->setup.recording->events.events.items[record->event].attr;
    struct json *json = &writer->json;
    json_open(json, NULL, '{');
    json_integer(json, "timestamp", record->time);
    json_signed(json, "pid", record->pid);
    json_signed(json, "tid", record->tid);
    if (record->cpu >= 0)
        json_signed(json, "cpu", record->cpu);
    json_string(json, "comm", thread->comm);
    put_chain(writer, thread, attr, record);
    json_close(json, '}');
}

void sample_json_end(struct sample_json *writer)
{
    json_close(&writer->json, ']');
    json_close(&writer->json, '}');
    vec_deinit(&writer->frames);
}

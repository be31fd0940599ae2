#include "view/text/header_view.h"

#include <inttypes.h>
#include <time.h>

#include "base/clock.h"
#include "base/printable.h"
#include "base/text.h"
#include "event/hybrid/parts.h"
#include "view/records/attr_fields.h"

static void put_bits(buffer *line, const char *label, u64 bits, const char *names)
{
    const char *separator = ": ";
    if (bits)
        buffer_printf(line, ", %s", label);
    for (; bits && *names; bits >>= 1) {
        size_t length = strcspn(names, " ");
        if (bits & 1) {
            buffer_printf(line, "%s%.*s", separator, (int)length, names);
            separator = "|";
        }
        names += length + (names[length] == ' ');
    }
}

void attr_put_text(buffer *line, const struct perf_event_attr *attr)
{
#define FIELD(name)                                                                                \
    {                                                                                              \
#name, attr->name                                                                          \
    }
    const struct {
        const char *name;
        u64 value;
    } fields[] = {
        FIELD(disabled),       FIELD(inherit),        FIELD(pinned),
        FIELD(exclude_user),   FIELD(exclude_kernel), FIELD(exclude_hv),
        FIELD(exclude_host),   FIELD(exclude_guest),  FIELD(freq),
        FIELD(enable_on_exec), FIELD(precise_ip),     FIELD(mmap),
        FIELD(mmap2),          FIELD(comm),           FIELD(task),
        FIELD(sample_id_all),  FIELD(use_clockid),    FIELD(sample_stack_user),
    };
#undef FIELD
    buffer_printf(line, "type: %u, config: %#llx, %s: %llu", attr->type, attr->config,
                  attr->freq ? "sample_freq" : "sample_period", attr->sample_period);
    if (attr->config1 || attr->config2)
        buffer_printf(line, ", config1: %#llx, config2: %#llx", attr->config1, attr->config2);
    put_bits(line, "sample_type", attr->sample_type, SAMPLE_TYPE_NAMES);
    put_bits(line, "branch_sample_type", attr->branch_sample_type, BRANCH_TYPE_NAMES);
    array_each (field, fields)
        if (field->value)
            buffer_printf(line, ", %s: %" PRIu64, field->name, field->value);
}

static void print_text_field(struct out *out, const char *label, const char *text)
{
    if (!text)
        return;
    buffer_printf(&out->text, "# %s : ", label);
    printable_put(&out->text, text);
    out_newline(out);
}

static void print_number_field(struct out *out, const char *label, u64 number, const char *unit)
{
    if (number)
        out_line(out, "# %s : %" PRIu64 "%s", label, number, unit);
}

static char *command_line_of(const struct recording *recording)
{
    buffer line = {0};
    if (!recording->command_line.count)
        return NULL;
    text_quote_command(&line, (char *const *)recording->command_line.items,
                       recording->command_line.count);
    return buffer_as_text(&line);
}

void header_print_text(struct out *out, const struct recording *recording)
{
    const struct host *host = &recording->host;
    AUTO_FREE char *command_line = command_line_of(recording);
    time_t date = (time_t)(recording->facts[FACT_START_DATE] / SECOND);
    char date_text[64];
    struct tm parts;
    out_line(out, "# ========");
    if (date && strftime(date_text, sizeof(date_text), "%F %T %z", localtime_r(&date, &parts)))
        print_text_field(out, "captured on", date_text);
    print_text_field(out, "hostname", host->name);
    print_text_field(out, "os release", host->os_release);
    print_text_field(out, recording->format_version ? "version" : "perf version",
                     recording->tool_version);
    print_number_field(out, "ferv format", recording->format_version, "");
    print_text_field(out, "arch", host->arch);
    print_number_field(out, "nrcpus online", host->cpus_online, "");
    print_number_field(out, "nrcpus avail", host->cpus_available, "");
    print_text_field(out, "cpudesc", host->cpu);
    print_number_field(out, "total memory", host->memory_kib, " kB");
    print_text_field(out, "cmdline", command_line);
    print_text_field(out, "target", recording->target);
    vec_each (event, &recording->events.events) {
        buffer_text(&out->text, "# event : name = ");
        printable_put(&out->text, event_recorded_name(event));
        buffer_text(&out->text, ", ");
        attr_put_text(&out->text, &event->attr);
        out_newline(out);
    }
    if (recording_knows(recording, FACT_WALL_TIME))
        print_text_field(out, "duration",
                         printable_duration(recording->facts[FACT_WALL_TIME]).text);
    print_number_field(out, "compressed : Zstd, level", recording->compression_level, "");
    out_line(out, "# ========\n#");
}

static void print_seats_json(struct json *json, const topology *seats)
{
    json_open(json, "topology", '[');
    vec_each (seat, seats) {
        json_open(json, NULL, '{');
        json_signed(json, "cpu", seat - seats->items);
        json_signed(json, "core", seat->core);
        json_signed(json, "die", seat->die);
        json_signed(json, "socket", seat->socket);
        json_signed(json, "node", seat->node);
        json_close(json, '}');
    }
    json_close(json, ']');
}

void header_print_json(struct json *json, const struct recording *recording, const topology *seats)
{
    const struct host *host = &recording->host;
    AUTO_FREE char *command_line = command_line_of(recording);
    json_open(json, "header", '{');
    json_string(json, "hostname", host->name);
    json_string(json, "os_release", host->os_release);
    json_string(json, "arch", host->arch);
    json_string(json, "cpu", host->cpu);
    json_integer(json, "cpus", host->cpus_online);
    json_string(json, "recorder", recording->tool_version);
    json_integer(json, "ferv_format", recording->format_version);
    json_string(json, "command_line", command_line);
    json_string(json, "target", recording->target);
    json_open(json, "event_names", '[');
    vec_each (event, &recording->events.events)
        json_string(json, NULL, event_recorded_name(event));
    json_close(json, ']');
    if (seats)
        print_seats_json(json, seats);
    json_close(json, '}');
}

void quality_print_text(struct out *out, const struct tally *tally)
{
    out_line(out, "# Total Lost Samples: %" PRIu64, tally_lost(tally));
    if (tally_walked(tally))
        out_line(out, "# Whole stacks: %.1f%%", tally_whole_percent(tally));
    if (tally_completed_percent(tally) > 0)
        out_line(out, "# Completed stacks: %.1f%%", tally_completed_percent(tally));
    out_line(out, "#");
}

static const char *const cut_keys[WALK_END_COUNT] = {
    [WALK_CUT_STACK] = "copy_ended",
    [WALK_CUT_LATE] = "too_late",
    [WALK_CUT_NO_RULE] = "no_rule",
    [WALK_CUT_BAD_FRAME] = "bad_tables",
    [WALK_CUT_DEPTH] = "too_deep",
    [WALK_CUT_UNSUPPORTED] = "unsupported",
    [WALK_CUT_PRECISE] = "precise",
    [WALK_CUT_BACKLOG] = "backlog",
    [WALK_CUT_UNKNOWN] = "unknown",
    [WALK_CUT_HOLE] = "untouched_page",
    [WALK_CUT_OTHER_STACK] = "other_stack",
    [WALK_CUT_CHANGING] = "changing",
    [WALK_CUT_IN_HEAP] = "virtual_thread",
    [WALK_CUT_VM_ENDED] = "process_ended",
    [WALK_CUT_JIT] = "jit_code",
    [WALK_CUT_NO_FILE] = "no_file",
    [WALK_CUT_NO_CODE] = "no_code",
    [WALK_CUT_NO_REGISTER] = "no_register",
    [WALK_CUT_NOT_ELF] = "not_elf",
    [WALK_CUT_REMAPPED] = "remapped",
};

static void print_cuts_json(struct json *json, const struct tally *tally)
{
    u64 families[WALK_END_COUNT] = {0};
    for (enum walk_end end = WALK_CUT_STACK; end < WALK_END_COUNT; end++)
        families[walk_family(end)] += tally->walks[end];
    json_open(json, "cut_stacks", '{');
    for (enum walk_end end = WALK_CUT_STACK; end < WALK_END_COUNT; end++)
        if (families[end])
            json_integer(json, cut_keys[end], families[end]);
    json_close(json, '}');
    json_open(json, "cut_causes", '[');
    vec_each (place, &tally->cut_places) {
        json_open(json, NULL, '{');
        json_string(json, "reason", cut_keys[place->key.end]);
        json_string(json, "dso", place->key.module);
        json_string(json, "runtime", place->maker.name);
        json_integer(json, "stacks", place->stacks);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void print_given_up_json(struct json *json, const struct tally *tally)
{
    static const char *const keys[GIVEN_UP_COUNT] = {
        [GIVEN_UP_SIDE_BAND] = "side_band_records", [GIVEN_UP_SWITCHES] = "switch_records",
        [GIVEN_UP_DROPPED] = "dropped_samples",     [GIVEN_UP_THINNED] = "thinned_samples",
        [GIVEN_UP_TIME] = "off_counter_ns",         [GIVEN_UP_OUT_OF] = "off_counter_out_of_ns"};
    u64 any = 0;
    array_each (amount, tally->given_up)
        any |= *amount;
    if (!any)
        return;
    json_open(json, "given_up", '{');
    for (enum given_up what = 0; what < GIVEN_UP_COUNT; what++)
        json_integer(json, keys[what], tally->given_up[what]);
    json_close(json, '}');
}

void stack_shares_print_json(struct json *json, const struct tally *tally)
{
    if (!tally_walked(tally))
        return;
    json_number(json, "whole_stacks_percent", tally_whole_percent(tally), 1);
    json_number(json, "completed_stacks_percent", tally_completed_percent(tally), 1);
}

void quality_print_json(struct json *json, const struct tally *tally, const string_vec *caveats)
{
    json_integer(json, "lost_samples", tally_lost(tally));
    json_integer(json, "throttled_ns", tally->throttled_time);
    print_given_up_json(json, tally);
    if (tally_walked(tally)) {
        json_open(json, "stacks", '{');
        json_integer(json, "whole", tally->walks[WALK_WHOLE]);
        json_integer(json, "completed", tally->walks[WALK_COMPLETED]);
        json_integer(json, "cut", tally_cut(tally));
        json_close(json, '}');
    }
    if (tally->interpreted) {
        json_open(json, "interpreted", '{');
        json_integer(json, "samples", tally->interpreted);
        json_integer(json, "damaged", tally->marks[MARK_DAMAGED]);
        json_integer(json, "gone", tally->marks[MARK_GONE]);
        json_integer(json, "moved_on", tally->marks[MARK_MOVED_ON]);
        json_integer(json, "unpaired", tally->marks[MARK_UNPAIRED]);
        json_close(json, '}');
    }
    stack_shares_print_json(json, tally);
    if (tally_cut(tally))
        print_cuts_json(json, tally);
    json_strings(json, "warnings", caveats);
}

void build_id_print(struct out *out, const struct build_id_entry *entry)
{
    buffer_printf(&out->text, "%-*s ", 2 * BUILD_ID_MAX, build_id_format(&entry->id).text);
    printable_put(&out->text, entry->path);
    out_newline(out);
}

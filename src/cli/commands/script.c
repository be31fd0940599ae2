#include "cli/commands.h"
#include "cli/records/default_input.h"
#include "cli/records/named_scripts.h"
#include "cli/records/script_listing.h"
#include "cli/rows/script_rows.h"
#include "formats/features.h"

struct settings {
    struct reading_settings reading;
    struct script_listing listing;
    bool with_header, only_header, lists_scripts, shows_kernel_path;
};

static struct error *set_fields(void *field, const char *value)
{
    return field_choice_parse(field, value);
}

static struct error *set_unsorted(void *field, UNUSED const char *value)
{
    struct dump_settings *dump = field;
    dump->dumps = dump->in_file_order = true;
    return NULL;
}

#define SETTING(member) offsetof(struct settings, member)
#define STYLE(member) SETTING(listing.style.member)
#define SHOWS(name, member, help)                                                                  \
    {                                                                                              \
        0, "show-" name "-events", NULL, set_true, SETTING(listing.shown.member), help,            \
            OPTION_RARE                                                                            \
    }

static const struct option options[] = {
    {'F', "fields", "FIELD,...", set_fields, STYLE(fields),
     "what to print, or +FIELD and -FIELD to change the default; after hw:, sw: or trace:, only "
     "for such events: comm, pid, tid, cpu, misc, tod, time, period, event, flags, trace, addr, "
     "data_src, weight, ins_lat, ip, sym, symoff, dso, dsoff, srcline, iregs, uregs, brstack, "
     "brstacksym, brstackoff, insnlen, insn, phys_addr, data_page_size, code_page_size",
     0},
    {'G', "hide-call-graph", NULL, set_true, STYLE(hides_stacks),
     "print each sample's own place, and no stack", 0},
    {0, "max-stack", "N", set_count, STYLE(max_stack),
     "print at most this many frames (default: all)", 0},
    {0, "ns", NULL, set_true, STYLE(shows_nanoseconds), "print times to the nanosecond", 0},
    {0, "header", NULL, set_true, SETTING(with_header),
     "first describe the machine and the recording", 0},
    {0, "header-only", NULL, set_true, SETTING(only_header), "print only that", OPTION_RARE},
    {0, "reltime", NULL, set_true, STYLE(counts_from_start), "count times from the first line's",
     OPTION_NEWER},
    {0, "deltatime", NULL, set_true, STYLE(counts_from_last), "count each from the one before",
     OPTION_RARE},
    {0, "full-source-path", NULL, set_true, STYLE(shows_source_folders),
     "in srcline, print each file's whole path", OPTION_RARE},
    {0, "stop-bt", "FUNCTION,...", add_functions, STYLE(last_frames.symbols),
     "print no callers of these", OPTION_RARE},
    {0, "addr-range", "BYTES", set_count, SETTING(listing.address_range),
     "each 0xADDRESS that -S gives stands for this many", OPTION_RARE},
    {'L', "Latency", NULL, set_true, STYLE(is_narrow),
     "start lines as ftrace's latency format does", OPTION_RARE},
    {'k', "vmlinux", "FILE", set_text, SETTING(reading.input.vmlinux),
     "the kernel's ELF file, for its names and code", OPTION_RARE},
    {0, "show-kernel-path", NULL, set_true, SETTING(shows_kernel_path),
     "call the kernel by that file's path", OPTION_RARE},
    SHOWS("task", tasks, "also print each fork, exec, new name and exit"),
    SHOWS("mmap", maps, "also print each mapping"),
    SHOWS("switch", switches, "also print each context switch, if they were recorded"),
    SHOWS("lost", losses, "also print where records were lost"),
    SHOWS("namespace", namespaces, "also print threads' namespaces, if they were recorded"),
    SHOWS("cgroup", cgroups, "also print new cgroups, if they were recorded"),
    SHOWS("bpf", programs, "also print the loading of BPF programs, and new kernel symbols"),
    SHOWS("text-poke", pokes, "also print changes to the kernel's code, if they were recorded"),
    SHOWS("round", rounds, "also print the end of each round, and all in the file's order"),
    {0, "dump-unsorted-raw-trace", NULL, set_unsorted, SETTING(listing.dump),
     "as -D, in the file's order", OPTION_RARE},
    {0, "per-event-dump", NULL, set_true, SETTING(listing.writes_each_event),
     "write each event's samples to RECORDING.EVENT.dump", OPTION_RARE},
    {0, "debug-mode", NULL, set_true, SETTING(listing.only_checks_order),
     "print no samples, and count those that come out of order", OPTION_RARE},
    {'l', "list", NULL, set_true, SETTING(lists_scripts),
     "list the scripts that are built in, for 'ferv script report NAME'", OPTION_NEWER},
    {0},
};

static struct error *check_fields(const struct script_style *style,
                                  const struct recording *recording)
{
    struct clock_reference reference;
    TRY(field_choice_check(&style->fields, &recording->events));
    vec_each (event, &recording->events.events)
        if ((field_choice_apply(&style->fields, &event->attr) & FIELD_DATE) &&
            !feature_read_clock(recording, &reference))
            return error_remedy(error_new("this recording does not tie its times to the date"),
                                "For the field tod, record with -k mono.");
    return NULL;
}

static struct error *script(struct reading *reading, struct settings *settings)
{
    struct field_choice *fields = &settings->listing.style.fields;
    fields->omits_cpu =
        fields->as_perf && recording_knows(&reading->replay.recording, FACT_UNASKED_CPUS);
    reading->symbolizer.omits_parameters = fields->as_perf;
    if (fields->as_perf)
        reading_inline_as_perf(reading, &settings->reading);
    if (!settings->only_header)
        TRY(check_fields(&settings->listing.style, &reading->replay.recording));
    if (settings->with_header || settings->only_header)
        reading_print_header(reading, &settings->listing.dump);
    return settings->only_header ? NULL : reading_list_samples(reading, &settings->listing);
}

static struct error *open_and_print(struct settings *settings)
{
    struct replay_options *input = &settings->reading.input;
    const struct sample_filter *filter = &settings->reading.filter;
    struct script_style *style = &settings->listing.style;
    struct reading reading;
    if (style->counts_from_start && style->counts_from_last)
        return error_remedy(error_usage("--reltime cannot go with --deltatime"), "Choose one.");
    style->kernel_path = settings->shows_kernel_path ? input->vmlinux : NULL;
    input->path = input->path ? input->path : default_input(style->fields.as_perf);
    /* These need a first reading of all of it. */
    input->may_be_live = !settings->reading.critical_path && !filter->percents.count &&
                         !call_choice_is_made(&filter->calls) && !settings->only_header;
    struct error *error = reading_open(&reading, &settings->reading);
    return reading_close(&reading, error ? error : script(&reading, settings));
}

static struct error *list_scripts(void)
{
    struct out out = {.fd = STDOUT_FILENO};
    named_scripts_list(&out);
    return out_finish(&out);
}

static struct error *run(char **arguments, int *exit_code)
{
    struct settings settings = {.reading = READING_DEFAULTS};
    char **operands = NULL;
    settings.reading.input.path = NULL;
    settings.listing.style.fields.as_perf = settings.listing.dump.has_perfs_header =
        is_called_perf(arguments);
    struct error *error =
        options_parse(&script_command, command_words(arguments), &settings, &operands);
    if (!error && settings.lists_scripts)
        error = list_scripts();
    else if (!error && operands)
        error = named_script_run(arguments, operands, &settings.reading, exit_code);
    else if (!error)
        error = open_and_print(&settings);
    filter_deinit(&settings.reading.filter);
    filter_deinit(&settings.listing.style.last_frames);
    return error;
}

const struct command script_command = {
    "script",
    "Print a recording's samples one by one, with their stacks",
    "[report|record] [SCRIPT ...]",
    {{input_options, SETTING(reading.input)},
     {options, 0},
     {dump_options, SETTING(listing.dump)},
     {header_info_options, SETTING(listing.dump)},
     {event_options, SETTING(reading)},
     {native_options, SETTING(reading.input.shows_native)},
     {reading_options, SETTING(reading)},
     {script_rows, 0}},
    run,
};

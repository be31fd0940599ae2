#include "cli/stat/stat_report.h"

#include "cli/stat/stat_output.h"
#include "formats/stat/count_features.h"
#include "formats/stat/count_file.h"

struct reporting {
    struct stat_settings *settings;
    struct stat_output output;
    struct input_file file;
    struct recording recording;
    struct count_reader reader;
    struct counts earlier;
};

/* What the options leave open is as it was when the file was written. */
static struct error *settle(struct reporting *reporting)
{
    struct stat_settings *settings = reporting->settings;
    const struct count_reader *reader = &reporting->reader;
    const char *name = reporting->file.name;
    bool has_cpus = reader->total.split == SPLIT_CPUS;
    if (settings->split && settings->split != reader->total.split &&
        (!has_cpus || settings->split == SPLIT_THREADS))
        return error_remedy(error_usage("%s does not have its counts split in that way", name),
                            "Record with -a or -C for those of CPUs, or with --per-thread.");
    if (!settings->split)
        settings->split =
            has_cpus && reader->setup.split != SPLIT_THREADS ? reader->setup.split : SPLIT_NONE;
    settings->scales &= !reader->setup.is_unscaled;
    count_features_read_seats(&reporting->recording, &reporting->output.seats);
    if (split_is_sum(settings->split) && !reporting->output.seats.count)
        return error_remedy(error_new("%s does not say which CPUs share a core or a socket", name),
                            "Use -A, for a row for each CPU.");
    return stat_output_open(&reporting->output, &reporting->recording.events);
}

static void print_interval(struct reporting *reporting)
{
    const struct counts *total = &reporting->reader.total;
    struct counts interval = {0};
    counts_copy(&interval, total);
    counts_subtract(&interval, &reporting->earlier);
    /* The file cannot tell events that were off from a target that slept. */
    vec_each (count, &interval.values)
        if (count->state == COUNT_READ && !count->enabled && !count->value)
            count->state = COUNT_FAILED;
    stat_output_print_interval(&reporting->output, &reporting->recording.events, &interval,
                               total->wall);
    counts_deinit(&interval);
}

static void print_totals(struct reporting *reporting)
{
    const struct recording *recording = &reporting->recording;
    struct count_table table = {0};
    AUTO_BUFFER title = {0};
    vec_each (word, &recording->command_line)
        buffer_printf(&title, "%c%s", title.count ? ' ' : '\'', *word);
    buffer_text(&title, title.count ? "'" : "'pipe'");
    stat_output_gather(&reporting->output, &table, &recording->events, &reporting->earlier);
    stat_output_print(&reporting->output, &table, buffer_as_text(&title));
    count_table_deinit(&table);
}

static struct error *no_counts(const struct reporting *reporting)
{
    if (reporting->reader.is_damaged)
        return error_remedy(error_new("%s is damaged or cut short", reporting->file.name),
                            "Copy it again, or make a new recording.");
    return error_remedy(error_new("%s holds no counts of 'stat record'", reporting->file.name),
                        "'ferv report' reads a recording of samples.");
}

static struct error *report(struct reporting *reporting)
{
    const struct stat_settings *settings = reporting->settings;
    struct count_reader *reader = &reporting->reader;
    TRY(stat_settings_check_layout(settings));
    TRY(stat_output_check_descriptor(&reporting->output));
    TRY(input_file_open(&reporting->file, settings->recording, settings->force));
    TRY(count_reader_init(reader, &reporting->file, &reporting->output.diag,
                          &reporting->recording));
    if (!count_reader_next(reader))
        return no_counts(reporting);
    TRY(settle(reporting));
    do {
        if (reader->setup.interval)
            print_interval(reporting);
        counts_copy(&reporting->earlier, &reader->total);
    } while (count_reader_next(reader));
    if (input_file_changed(&reporting->file))
        return input_file_change_error(reporting->file.name);
    if (!reader->setup.interval || settings->has_summary)
        print_totals(reporting);
    if (reader->is_damaged)
        diag_warn(&reporting->output.diag, "%s is damaged or cut short, and may have had more",
                  reporting->file.name);
    return NULL;
}

struct error *stat_report(struct stat_settings *settings)
{
    struct reporting reporting = {.settings = settings};
    stat_output_init(&reporting.output, settings);
    struct error *error = report(&reporting);
    counts_deinit(&reporting.earlier);
    count_reader_deinit(&reporting.reader);
    recording_deinit(&reporting.recording);
    input_file_close(&reporting.file);
    return error_first(error, stat_output_close(&reporting.output));
}

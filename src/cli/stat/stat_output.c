#include "cli/stat/stat_output.h"

#include <langinfo.h>
#include <locale.h>
#include <time.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/text_file.h"
#include "view/counts/metric_columns.h"
#include "view/text/count_view.h"

#define CLEAR_SCREEN "\033[H\033[2J\n"

/* The counts share standard error with the notes. */
static void emit(void *context, enum diag_level level, const char *text)
{
    struct stat_output *output = context;
    if (level != DIAG_NOTE || !output->settings->is_called_perf || output->settings->is_verbose)
        output->console.diag.emit(output->console.diag.context, level, text);
}

void stat_output_init(struct stat_output *output, const struct stat_settings *settings)
{
    *output = (struct stat_output){.settings = settings,
                                   .diag = {.emit = emit, .context = output},
                                   .out.fd = STDERR_FILENO,
                                   .file = -1};
    console_init(&output->console);
    output->console.is_quiet = settings->is_quiet;
}

struct error *stat_output_close(struct stat_output *output)
{
    struct error *error = out_finish(&output->out);
    fd_close(&output->file);
    vec_deinit(&output->seats);
    console_deinit(&output->console);
    return error;
}

struct error *stat_output_check_descriptor(const struct stat_output *output)
{
    int fd = output->settings->log_fd, flags = fcntl(fd, F_GETFL);
    if (!fd || (flags >= 0 && (flags & O_ACCMODE) != O_RDONLY))
        return NULL;
    return error_remedy(error_new("--log-fd: descriptor %d is not open for writing", fd),
                        "Open it as in: ferv stat --log-fd %d COMMAND %d>FILE", fd, fd);
}

static bool locale_has_commas(void)
{
    locale_t locale = newlocale(LC_NUMERIC_MASK, "", (locale_t)0);
    bool has_commas = locale && text_equal(nl_langinfo_l(THOUSEP, locale), ",");
    if (locale)
        freelocale(locale);
    return has_commas;
}

/* What ferv has only because perf has it looks just as perf's does. */
static bool takes_perfs_layout(const struct stat_settings *settings)
{
    const struct event_choice *choice = &settings->request.choice;
    const struct count_style *style = &settings->style;
    return settings->is_called_perf || settings->recording || settings->has_summary ||
           split_is_sum(settings->split) || settings->request.cgroups.count || style->lists_runs ||
           style->has_only_metrics || choice->metrics.count || choice->wants_top_down ||
           choice->has_no_defaults;
}

static struct count_style style_of(const struct stat_settings *settings,
                                   const struct evlist *events)
{
    const struct count_request *request = &settings->request;
    struct count_style style = settings->style;
    style.is_perfs = takes_perfs_layout(settings);
    style.cgroup = request->target.cgroup;
    style.is_repeated = settings->runs > 1 && settings->runs != RUNS_FOREVER;
    style.groups_digits &= !style.separator && (!style.is_perfs || locale_has_commas());
    style.marks_summary = settings->has_summary && !settings->leaves_summary_unmarked;
    style.hides_cpu_time =
        style.is_perfs && (style.is_repeated || !target_is_command(&request->target));
    style.has_only_metrics |= request->choice.wants_top_down && events_give_top_down(events);
    style.has_only_metrics &= !settings->refuses_only_metrics;
    return style;
}

static void print_start_date(struct out *out)
{
    char date[32];
    if (ctime_r(&(time_t){time(NULL)}, date))
        out_line(out, "# started on %s", date);
}

struct error *stat_output_open(struct stat_output *output, const struct evlist *events)
{
    const struct stat_settings *settings = output->settings;
    output->style = style_of(settings, events);
    if (settings->log_fd) {
        output->out.fd = settings->log_fd;
        if (settings->appends)
            lseek(settings->log_fd, 0, SEEK_END);
    }
    if (!settings->output || text_equal(settings->output, "-"))
        return NULL;
    TRY((settings->appends ? text_file_open_to_append : text_file_open)(settings->output,
                                                                        &output->file));
    output->out.fd = output->file;
    if (settings->is_called_perf && !settings->is_quiet)
        print_start_date(&output->out);
    return NULL;
}

void stat_output_gather(const struct stat_output *output, struct count_table *table,
                        const struct evlist *events, const struct counts *counts)
{
    const struct stat_settings *settings = output->settings;
    struct counts sums = {0};
    bool folds = counts->split == SPLIT_CPUS && settings->split != SPLIT_CPUS;
    if (folds)
        counts_fold(&sums, counts, &output->seats, settings->split);
    count_table_add_by(
        table, events, folds ? &sums : counts,
        (struct count_rules){!settings->scales, settings->leaves_unmerged,
                             settings->is_called_perf && !settings->style.hides_parts});
    counts_deinit(&sums);
}

static void check_columns(struct stat_output *output, const struct count_table *table)
{
    if (output->style.has_only_metrics && !metric_columns_exist(&output->style, table))
        diag_note(&output->diag, "--metric-only has nothing to show: the ratios need hardware "
                                 "events, and a rate must be named with -M");
}

void stat_output_print_interval(struct stat_output *output, const struct evlist *events,
                                const struct counts *counts, u64 elapsed)
{
    struct count_table table = {0};
    if (output->settings->is_quiet)
        return;
    stat_output_gather(output, &table, events, counts);
    check_columns(output, &table);
    if (output->style.always_heads)
        file_write_all(STDOUT_FILENO, CLEAR_SCREEN, strlen(CLEAR_SCREEN));
    counts_print_interval(&output->out, &output->style, &table, output->intervals++, elapsed);
    out_flush(&output->out);
    count_table_deinit(&table);
}

void stat_output_print(struct stat_output *output, const struct count_table *table,
                       const char *title)
{
    if (output->settings->is_quiet)
        return;
    check_columns(output, table);
    counts_print(&output->out, &output->style, table, title);
    out_flush(&output->out);
}

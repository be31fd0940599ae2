#include "view/report/preamble.h"

#include <inttypes.h>

#include "base/printable.h"
#include "view/cores.h"

void rough_count_put(buffer *line, u64 count)
{
    const char *unit = " KMG";
    double value = (double)count;
    for (; value > 1000 && unit[1]; unit++)
        value /= 1000;
    buffer_printf(line, "%" PRIu64 "%c", (u64)value, *unit);
}

static void put_events(buffer *line, const struct report *report, const struct evlist *events)
{
    bool is_group = report->members.count && events->events.items[report->event].group;
    buffer_text(line, report->members.count ? " of events '" : " of event '");
    buffer_text(line, is_group ? "anon group { " : "");
    for (size_t i = 0; i <= report->members.count; i++) {
        buffer_text(line, i ? ", " : "");
        printable_put(line, events->events.items[report_member(report, i)->event].name);
    }
    buffer_text(line, is_group ? " }'" : "'");
}

static void print_totals(struct out *out, const struct report_style *style,
                         const struct report *report, const struct evlist *events)
{
    struct weight total = {0};
    for (size_t i = 0; i <= report->members.count; i++)
        weight_add(&total, (struct weight){report_member(report, i)->total_cost.period,
                                           report_member(report, i)->total.samples});
    buffer_text(&out->text,
                report->options->of_branches && !style->as_perf ? "# Branches: " : "# Samples: ");
    if (style->as_perf)
        rough_count_put(&out->text, total.samples);
    else
        buffer_printf(&out->text, "%" PRIu64, total.samples);
    put_events(&out->text, report, events);
    if (style->as_perf && style->time_slices)
        buffer_printf(&out->text, " (time slices: %s)", style->time_slices);
    out_line(out, "\n# Event count (approx.): %" PRIu64, total.period);
}

void report_print_preamble(struct out *out, const struct report_style *style,
                           const struct report *report, const struct evlist *events)
{
    print_totals(out, style, report, events);
    if (report->cores.count) {
        buffer_text(&out->text, "# By kind of core: ");
        core_shares_put(&out->text, &report->cores, false);
        out_newline(out);
    }
    if (report->options->with_latency)
        out_line(out, "# Latency divides each sample by the number of threads then running%s.",
                 report->options->latency_leads && style->graph.layout ? ", as do the call graphs"
                                                                       : "");
    if (style->graph.layout == GRAPH_FRACTAL && !style->graph.options.from_root && !style->as_perf)
        out_line(out, "# Under a function are its callers, each as a share of the row above.");
    out_line(out, "#");
}

void report_print_perfs_start(struct out *out, const struct report_style *style,
                              const struct sample_filter *filter, bool follows_header, u64 lost)
{
    if (!follows_header)
        out_line(out, "# --header describes the recording.\n#");
    for (size_t i = 0; i < style->hidden.count; i++) {
        const char *name = style->hidden.items[i].key->name;
        buffer_printf(&out->text, "# %s: ", name);
        printable_put(&out->text, filter_names_for(filter, name)->items[0]);
        out_newline(out);
    }
    out_line(out, "#\n# Total Lost Samples: %" PRIu64 "\n#", lost);
}

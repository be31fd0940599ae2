#include "view/text/count_view.h"

#include <inttypes.h>

#include "analysis/counts/findings.h"
#include "base/printable.h"
#include "view/counts/count_rows.h"
#include "view/counts/metric_columns.h"
#include "view/counts/run_times.h"
#include "view/text/prose.h"

#define PROSE_WIDTH 90
#define INTERVALS_PER_HEADING 25

static void print_findings(struct out *out, const struct count_table *table)
{
    finding_list findings = {0};
    bool has_estimates = false;
    findings_of_counts(&findings, table);
    vec_each (finding, &findings) {
        AUTO_FREE char *text =
            xasprintf("%s: %s. %s", finding->thesis, finding->evidence, finding->advice);
        prose_print(out, text, 1, 3, PROSE_WIDTH);
    }
    vec_each (row, &table->rows)
        has_estimates |= row->is_estimate;
    if (has_estimates)
        prose_print(
            out,
            "Events took turns on the counters. Each is scaled up from the share of the time "
            "in brackets; count fewer for exact figures.",
            1, 3, PROSE_WIDTH);
    if (findings.count || has_estimates)
        out_newline(out);
    findings_deinit(&findings);
}

void counts_print(struct out *out, const struct count_style *style, const struct count_table *table,
                  const char *title)
{
    struct count_printer printer = {out, style, table, false, 0};
    if (count_style_is_text(style)) {
        buffer_text(&out->text, "\n Performance counter stats for ");
        printable_put(&out->text, title);
        if (style->is_repeated)
            buffer_printf(&out->text, " (%" PRIu64 " runs)", table->wall.count);
        out_line(out, ":\n");
    }
    if (style->has_only_metrics)
        metric_columns_print_heading(&printer);
    (style->has_only_metrics ? metric_columns_print : count_rows_print)(&printer);
    if (count_style_is_text(style))
        run_times_print(out, style, table);
    if (count_style_is_text(style) && !style->is_perfs)
        print_findings(out, table);
}

static void print_interval_heading(const struct count_printer *printer, bool is_first)
{
    static const char *const places[] = {
        [SPLIT_NONE] = "",
        [SPLIT_CPUS] = " CPU    ",
        [SPLIT_THREADS] = "             comm-pid",
        [SPLIT_CORES] = " core            cpus",
        [SPLIT_DIES] = " die          cpus",
        [SPLIT_SOCKETS] = " socket cpus",
        [SPLIT_NODES] = " node   cpus",
    };
    const struct count_style *style = printer->style;
    enum count_split split = printer->table->split;
    bool is_text = count_style_is_text(style);
    if (is_text)
        buffer_printf(&printer->out->text, "#           time%s%s",
                      split == SPLIT_THREADS && !style->is_perfs ? " " : "", places[split]);
    if (style->has_only_metrics && (is_text || is_first))
        metric_columns_print_heading(printer);
    else if (is_text)
        count_rows_print_heading(printer);
}

void counts_print_interval(struct out *out, const struct count_style *style,
                           const struct count_table *table, u64 number, u64 elapsed)
{
    struct count_printer printer = {out, style, table, true, elapsed};
    if (style->always_heads || number % INTERVALS_PER_HEADING == 0)
        print_interval_heading(&printer, number == 0);
    (style->has_only_metrics ? metric_columns_print : count_rows_print)(&printer);
}

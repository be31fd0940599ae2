#include "view/counts/run_times.h"

#include <math.h>

#include "base/clock.h"

#define TIME_WIDTH 18
#define USUAL_DECIMALS 6
#define MOST_DECIMALS 9
#define PERCENT_A_MARK 5
#define LONGEST_BAR 200

/* Two more than it takes to show the first digit of the error. */
static int decimals_for(double error)
{
    return error > 1 ? 2 : (int)fmin(2 + ceil(-log10(error)), MOST_DECIMALS);
}

static void print_runs(struct out *out, const struct count_table *table, int decimals)
{
    AUTO_FREE char *mean = xasprintf("%.*f", decimals, table->wall.mean);
    int indent = MAX(TIME_WIDTH - (int)strlen(mean), 1);
    out_line(out, "%*s# Table of individual measurements:", indent, "");
    vec_each (wall, &table->walls) {
        double seconds = ns_to_seconds(*wall), distance = seconds - table->wall.mean;
        double marks = seconds ? 100 * fabs(distance) / seconds / PERCENT_A_MARK : 0;
        buffer_printf(&out->text, "%*.*f (%+.*f) ", TIME_WIDTH, decimals, seconds, decimals,
                      distance);
        buffer_fill(&out->text, '#', 1 + (size_t)fmin(marks, LONGEST_BAR));
        out_newline(out);
    }
    out_line(out, "\n%*s# Final result:", indent, "");
}

static void print_mean(struct out *out, const struct count_style *style,
                       const struct count_table *table)
{
    const struct spread *wall = &table->wall;
    double error = wall->mean * spread_percent(wall) / 100;
    int decimals = style->is_perfs ? decimals_for(error) : USUAL_DECIMALS;
    if (style->lists_runs)
        print_runs(out, table, decimals);
    out_line(out, "%*.*f +- %.*f seconds time elapsed  ( +-%6.2f%% )", TIME_WIDTH, decimals,
             wall->mean, decimals, error, spread_percent(wall));
}

void run_times_print(struct out *out, const struct count_style *style,
                     const struct count_table *table)
{
    if (table->rows.count)
        out_newline(out);
    if (table->wall.count > 1)
        print_mean(out, style, table);
    else
        out_line(out, "%*.9f seconds time elapsed", TIME_WIDTH, table->wall.mean);
    if (table->user.count && !style->hides_cpu_time)
        out_line(out, "\n%*.9f seconds user\n%*.9f seconds sys%s", TIME_WIDTH, table->user.mean,
                 TIME_WIDTH, table->kernel.mean, style->is_perfs ? "\n" : "");
    out_newline(out);
}

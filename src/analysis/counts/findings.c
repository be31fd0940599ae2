#include "analysis/counts/findings.h"

#include <math.h>

/* In a shorter run, starting the program is most of what is measured. */
#define SHORTEST_RUN 0.02
#define WAITING_BELOW_CPUS 0.5
#define KERNEL_ABOVE_PERCENT 50
/* At about 80 ns each, this many take a quarter of the time. */
#define MANY_MISSES_A_SECOND 3e6
#define BRANCHES_HURT_PERCENT 5
#define BRANCHES_BAD_PERCENT 10

static const struct {
    const char *thesis, *advice;
} wording[] = {
    [FINDING_WAITING] = {"It mostly waits", "'ferv run' shows where."},
    [FINDING_KERNEL] = {"It works mostly in the kernel", "'ferv run' shows for which calls."},
    [FINDING_MEMORY] = {"It is memory-bound", "'ferv record -g -e cache-misses' shows where."},
    [FINDING_STALLS] = {"The CPU often stalls",
                        "Look for long chains of dependent instructions, and count with -d."},
    [FINDING_BRANCHES_HURT] = {"Branch misses hurt",
                               "'ferv record -g -e branch-misses' shows where."},
    [FINDING_BRANCHES_BAD] = {"Branch misses need fixing",
                              "'ferv record -g -e branch-misses' shows where."},
    [FINDING_TOP_DOWN] = {"Top-down", ""},
    [FINDING_HEALTHY] = {"The CPU runs it well",
                         "To be faster it must do less: 'ferv run' shows what it does."},
    [FINDING_NO_COUNTERS] = {"Whether memory or branches slow it cannot be known",
                             "'ferv doctor' says more."},
};

static void add(finding_list *findings, enum finding_kind kind, char *evidence)
{
    vec_push(findings,
             (struct finding){kind, evidence, wording[kind].thesis, wording[kind].advice});
}

/* The row's ratio to its base, or NAN. */
static double ratio_of(const struct count_table *table, enum role role)
{
    const struct count_row *row = count_table_find(table, role);
    const char *unit = role_traits[role].unit;
    return row && row->metric_unit == unit + (*unit == '%') ? row->metric : NAN;
}

static double cpu_seconds(const struct count_table *table)
{
    const struct count_row *clock = count_table_find(table, ROLE_CLOCK);
    if (clock)
        return clock->value.mean / clock->event->scale / 1e9;
    return table->user.count ? table->user.mean + table->kernel.mean : NAN;
}

static void judge_time(finding_list *findings, const struct count_table *table)
{
    double cpu = cpu_seconds(table), charged = table->user.mean + table->kernel.mean;
    cpu = MAX(charged, cpu); /* the counters stop at a privileged program */
    if (cpu / table->wall.mean < WAITING_BELOW_CPUS)
        add(findings, FINDING_WAITING,
            xasprintf("it was on a CPU for %.0f%% of the wall time", 100 * cpu / table->wall.mean));
    else if (charged > SHORTEST_RUN && 100 * table->kernel.mean / charged > KERNEL_ABOVE_PERCENT)
        add(findings, FINDING_KERNEL,
            xasprintf("%.0f%% of its CPU time", 100 * table->kernel.mean / charged));
}

static void judge_memory(finding_list *findings, const struct count_table *table, double ipc)
{
    const struct count_row *misses = count_table_find(table, ROLE_CACHE_MISSES);
    if (!misses)
        misses = count_table_find(table, ROLE_LLC_MISSES);
    double rate = misses ? misses->value.mean / cpu_seconds(table) : NAN;
    if (rate >= MANY_MISSES_A_SECOND)
        add(findings, FINDING_MEMORY,
            xasprintf("%.2f instructions a cycle, with %.1f million cache misses a second", ipc,
                      rate / 1e6));
    else
        add(findings, FINDING_STALLS,
            xasprintf("%.2f instructions a cycle, %s", ipc,
                      isnan(rate) ? "and cache misses were not counted" : "with few cache misses"));
}

static void judge_top_down(finding_list *findings, const struct count_table *table)
{
    static const char *const fates[] = {"do useful work", "are lost to bad speculation",
                                        "wait for instructions",
                                        "wait for data or execution units"};
    enum role largest = ROLE_RETIRING;
    for (enum role role = ROLE_RETIRING; role <= ROLE_BACKEND_BOUND; role++)
        largest = ratio_of(table, role) > ratio_of(table, largest) ? role : largest;
    if (!isnan(ratio_of(table, largest)))
        add(findings, FINDING_TOP_DOWN,
            xasprintf("the largest share of issue slots, %.0f%%, %s", ratio_of(table, largest),
                      fates[largest - ROLE_RETIRING]));
}

static void judge_cpu(finding_list *findings, const struct count_table *table)
{
    double ipc = ratio_of(table, ROLE_INSTRUCTIONS), missed = ratio_of(table, ROLE_BRANCH_MISSES);
    if (ipc < 1)
        judge_memory(findings, table, ipc);
    if (missed > BRANCHES_HURT_PERCENT) {
        if (findings->count && vec_last(findings)->kind == FINDING_STALLS) /* they explain it */
            free(findings->items[--findings->count].evidence);
        add(findings, missed > BRANCHES_BAD_PERCENT ? FINDING_BRANCHES_BAD : FINDING_BRANCHES_HURT,
            xasprintf("%.1f%% of branches are mispredicted", missed));
    }
    if (!findings->count && ipc >= 1 && !isnan(missed))
        add(findings, FINDING_HEALTHY,
            xasprintf("%.2f instructions a cycle, and %.1f%% of branches are mispredicted", ipc,
                      missed));
    judge_top_down(findings, table);
}

static bool lacks_counters(const struct count_table *table)
{
    bool was_asked = false;
    vec_each (row, &table->rows) {
        if (!event_is_hardware(&row->event->attr))
            continue;
        if (!row->is_unsupported)
            return false;
        was_asked |= row->role == ROLE_CYCLES || row->role == ROLE_INSTRUCTIONS;
    }
    return was_asked;
}

/* --control may have had them on at different times. */
static bool cover_same_time(const struct count_table *table)
{
    vec_each (row, &table->rows)
        if (row->time_on != table->rows.items[0].time_on)
            return false;
    return true;
}

void findings_of_counts(finding_list *findings, const struct count_table *table)
{
    if (table->wall.mean >= SHORTEST_RUN && !table->places.count && cover_same_time(table)) {
        if (!table->is_cpu_wide)
            judge_time(findings, table);
        if (!(cpu_seconds(table) < SHORTEST_RUN))
            judge_cpu(findings, table);
    }
    if (lacks_counters(table))
        add(findings, FINDING_NO_COUNTERS, xstrdup("there are no hardware counters (PMU) here"));
}

void findings_deinit(finding_list *findings)
{
    vec_each (finding, findings)
        free(finding->evidence);
    vec_deinit(findings);
}

#include "analysis/counts/count_metrics.h"

#include "event/counting/metrics.h"

static bool counted_together(const struct count_row *a, const struct count_row *b)
{
    return a->kind == b->kind && (a->kind != ROW_SUM || a->parts == b->parts) &&
           a->value.count == b->value.count && events_are_comparable(a->event, b->event) &&
           ((a->group && a->group == b->group) || !(a->is_estimate || b->is_estimate));
}

/* One of its own group comes before any other. */
static const struct count_row *find_partner(const struct count_table *table,
                                            const struct count_row *row, enum role role)
{
    const struct count_row *found = NULL;
    vec_each (other, &table->rows)
        if (other->place == row->place && other->role == role && other->value.count &&
            other->time_on == row->time_on &&
            (role == ROLE_CLOCK || counted_together(row, other)) &&
            (!found || (row->group && other->group == row->group)))
            found = other;
    return found;
}

static double base_of(const struct count_table *table, const struct count_row *row)
{
    bool is_top_down = row->role >= ROLE_RETIRING;
    enum role first = is_top_down ? ROLE_RETIRING : role_traits[row->role].base;
    double sum = 0;
    for (enum role role = first; first && role <= (is_top_down ? ROLE_BACKEND_BOUND : first);
         role++) {
        const struct count_row *partner = find_partner(table, row, role);
        if (!partner)
            return 0;
        sum += partner->value.mean;
    }
    return sum;
}

static void set_rate(struct count_row *row, double seconds)
{
    static const char *const units[] = {"/sec", "K/sec", "M/sec", "G/sec"};
    size_t unit = 0;
    row->metric = row->value.mean / seconds;
    if (row->role == ROLE_CYCLES) {
        row->metric /= 1e9;
        row->metric_unit = "GHz";
        return;
    }
    for (; row->metric >= 1000 && unit + 1 < ARRAY_SIZE(units); unit++)
        row->metric /= 1000;
    row->metric_unit = units[unit];
}

/* The CPU time that a row's count is of, or 0. */
static double seconds_of(const struct count_table *table, const struct count_row *row)
{
    if (row->kind == ROW_PART)
        return row->is_estimate ? 0 : row->running.mean / 1e9;
    const struct count_row *clock = find_partner(table, row, ROLE_CLOCK);
    return clock && !row->event->is_uncore ? clock->value.mean / clock->event->scale / 1e9 : 0;
}

static double cpus_utilized(const struct count_table *table, const struct count_row *clock)
{
    double wall = clock->time_on ? (double)clock->time_on / 1e9 / (double)clock->value.count
                                 : table->wall.mean;
    return clock->value.mean / clock->event->scale / 1e9 / wall;
}

/* `seconds` are as from seconds_of(). */
static void derive_usual(const struct count_table *table, struct count_row *row, double seconds)
{
    const char *unit = role_traits[row->role].unit;
    double base = unit ? base_of(table, row) : 0;
    row->metric_is_percent = unit && base && *unit == '%';
    if (base) {
        row->metric = row->value.mean / base * (row->metric_is_percent ? 100 : 1);
        row->metric_unit = unit + row->metric_is_percent;
    } else if (row->role == ROLE_CLOCK && table->wall.mean) {
        row->metric = cpus_utilized(table, row);
        row->metric_unit = "CPUs utilized";
    } else if (seconds && !*row->event->unit) {
        set_rate(row, seconds);
    }
}

/* Level 1 by Intel's formulas. It leaves the row as it is unless all five were counted together. */
static void derive_from_slots(const struct count_table *table, struct count_row *row)
{
    double of[ROLE_COUNT];
    for (enum role role = ROLE_TOTAL_SLOTS; role <= ROLE_SLOTS_ISSUED; role++) {
        const struct count_row *partner = find_partner(table, row, role);
        if (!partner || (role == ROLE_TOTAL_SLOTS && !partner->value.mean))
            return;
        of[role] = partner->value.mean;
    }
    of[ROLE_RETIRING] = of[ROLE_SLOTS_RETIRED];
    of[ROLE_BAD_SPECULATION] =
        of[ROLE_SLOTS_ISSUED] - of[ROLE_SLOTS_RETIRED] + of[ROLE_RECOVERY_BUBBLES];
    of[ROLE_FRONTEND_BOUND] = of[ROLE_FETCH_BUBBLES];
    of[ROLE_BACKEND_BOUND] = of[ROLE_TOTAL_SLOTS] - of[ROLE_RETIRING] - of[ROLE_BAD_SPECULATION] -
                             of[ROLE_FRONTEND_BOUND];
    row->metric = 100 * MAX(of[row->event->metric->counted], 0) / of[ROLE_TOTAL_SLOTS];
    row->metric_is_percent = true;
    row->metric_unit = row->event->metric->name;
}

static void derive_named(const struct count_table *table, struct count_row *row, double seconds)
{
    const struct metric *metric = row->event->metric;
    const struct count_row *partner = find_partner(table, row, metric->per);
    double base = metric->per == ROLE_OTHER    ? table->wall.mean
                  : metric->per == ROLE_CLOCK  ? seconds
                  : metric_is_top_down(metric) ? base_of(table, row)
                  : partner                    ? partner->value.mean
                                               : 0;
    if (!base)
        return;
    row->metric = metric->per == ROLE_OTHER ? cpus_utilized(table, row)
                                            : row->value.mean / base * metric->factor;
    row->metric_is_percent = metric->factor == 100;
    row->metric_unit = metric->name;
}

void count_metrics_derive(struct count_table *table, bool is_unscaled)
{
    vec_each (row, &table->rows) {
        row->metric_unit = NULL;
        if (!row->value.count)
            continue;
        double seconds = is_unscaled && row->is_estimate ? 0 : seconds_of(table, row);
        if (!row->event->metric)
            derive_usual(table, row, seconds);
        else if (row->role == row->event->metric->counted)
            derive_named(table, row, seconds);
        else
            derive_from_slots(table, row);
    }
}

#include "analysis/counts/count_metrics.h"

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

static void derive(const struct count_table *table, struct count_row *row)
{
    const char *unit = role_traits[row->role].unit;
    double base = unit ? base_of(table, row) : 0, seconds = seconds_of(table, row);
    row->metric_is_percent = unit && base && *unit == '%';
    if (base) {
        row->metric = row->value.mean / base * (row->metric_is_percent ? 100 : 1);
        row->metric_unit = unit + row->metric_is_percent;
    } else if (row->role == ROLE_CLOCK && table->wall.mean) {
        row->metric = row->value.mean / row->event->scale / 1e9 / table->wall.mean;
        row->metric_unit = "CPUs utilized";
    } else if (seconds && !*row->event->unit) {
        set_rate(row, seconds);
    }
}

void count_metrics_derive(struct count_table *table)
{
    vec_each (row, &table->rows) {
        row->metric_unit = NULL;
        if (row->value.count)
            derive(table, row);
    }
}

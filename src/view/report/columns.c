#include "view/report/report_view.h"

static bool with_children(UNUSED const struct report_style *style,
                          const struct report_options *options)
{
    return options->with_children;
}

static bool without_children(UNUSED const struct report_style *style,
                             const struct report_options *options)
{
    return !options->with_children;
}

static bool with_branches(UNUSED const struct report_style *style,
                          const struct report_options *options)
{
    return options->of_branches;
}

static bool with_samples(const struct report_style *style,
                         UNUSED const struct report_options *options)
{
    return style->shows_samples;
}

static bool with_period(const struct report_style *style,
                        UNUSED const struct report_options *options)
{
    return style->shows_period;
}

static u64 children_period(const struct report_row *row)
{
    return row->children.period;
}

static u64 own_period(const struct report_row *row)
{
    return row->self.period;
}

static u64 own_samples(const struct report_row *row)
{
    return row->self.samples;
}

static u64 mispredicted(const struct report_row *row)
{
    return row->mispredicted;
}

static u64 of_all(const struct report *report, UNUSED const struct report_row *row)
{
    return report->total.period;
}

static u64 of_row(UNUSED const struct report *report, const struct report_row *row)
{
    return row->self.period;
}

const struct figure_column figure_columns[] = {
    {"Children", "children", 8, true, with_children, children_period, of_all},
    {"Self", "self", 8, true, with_children, own_period, of_all},
    {"Overhead", "self", 8, true, without_children, own_period, of_all},
    {"Samples", "samples", 12, false, with_samples, own_samples, NULL},
    {"Period", "period", 12, false, with_period, own_period, NULL},
    {"Mispredicted", "mispredicted", 12, true, with_branches, mispredicted, of_row},
    {0},
};

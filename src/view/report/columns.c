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

static bool latency_leads(UNUSED const struct report_style *style,
                          const struct report_options *options)
{
    return options->latency_leads;
}

static bool latency_follows(UNUSED const struct report_style *style,
                            const struct report_options *options)
{
    return options->with_latency && !options->latency_leads;
}

static bool latency_leads_children(const struct report_style *style,
                                   const struct report_options *options)
{
    return options->with_children && latency_leads(style, options);
}

static bool latency_follows_children(const struct report_style *style,
                                     const struct report_options *options)
{
    return options->with_children && latency_follows(style, options);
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
    return row->children_cost.period;
}

static u64 own_period(const struct report_row *row)
{
    return row->own_cost.period;
}

static u64 children_latency(const struct report_row *row)
{
    return row->children_cost.latency;
}

static u64 own_latency(const struct report_row *row)
{
    return row->own_cost.latency;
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
    return report->total_cost.period;
}

static u64 of_latency(const struct report *report, UNUSED const struct report_row *row)
{
    return report->total_cost.latency;
}

static u64 of_row(UNUSED const struct report *report, const struct report_row *row)
{
    return row->own_cost.period;
}

const struct figure_column figure_columns[] = {
    {"Latency", "latency_children", 8, true, latency_leads_children, children_latency, of_latency},
    {"Children", "children", 8, true, with_children, children_period, of_all},
    {"Latency", "latency_children", 8, true, latency_follows_children, children_latency,
     of_latency},
    {"Latency", "latency", 8, true, latency_leads, own_latency, of_latency},
    {"Self", "self", 8, true, with_children, own_period, of_all},
    {"Overhead", "self", 8, true, without_children, own_period, of_all},
    {"Latency", "latency", 8, true, latency_follows, own_latency, of_latency},
    {"Samples", "samples", 12, false, with_samples, own_samples, NULL},
    {"Period", "period", 12, false, with_period, own_period, NULL},
    {"Mispredicted", "mispredicted", 12, true, with_branches, mispredicted, of_row},
    {0},
};

#include "event/counting/metrics.h"

#include "base/text.h"

static const struct metric metrics[] = {
    {"IPC", " Summary Ret ", ROLE_INSTRUCTIONS, ROLE_CYCLES, 1},
    {"CPI", " Pipeline ", ROLE_CYCLES, ROLE_INSTRUCTIONS, 1},
    {"IpBranch", " Branches InsType ", ROLE_INSTRUCTIONS, ROLE_BRANCHES, 1},
    {"IpMispredict", " BrMispredicts BadSpec ", ROLE_INSTRUCTIONS, ROLE_BRANCH_MISSES, 1},
    {"branch_misprediction_ratio", " branch_prediction ", ROLE_BRANCH_MISSES, ROLE_BRANCHES, 100},
    {"CPUs_utilized", " Summary Default ", ROLE_CLOCK, ROLE_OTHER, 1},
    {"cs_per_second", " Default ", ROLE_SWITCHES, ROLE_CLOCK, 1},
    {"migrations_per_second", " Default ", ROLE_MIGRATIONS, ROLE_CLOCK, 1},
    {"page_faults_per_second", " Default ", ROLE_FAULTS, ROLE_CLOCK, 1},
    {"cycles_frequency", " Default ", ROLE_CYCLES, ROLE_CLOCK, 1e-9},
    {"insn_per_cycle", " Default ", ROLE_INSTRUCTIONS, ROLE_CYCLES, 1},
    {"branch_miss_rate", " Default ", ROLE_BRANCH_MISSES, ROLE_BRANCHES, 100},
    {"frontend_cycles_idle", "", ROLE_FRONTEND_STALLS, ROLE_CYCLES, 1},
    {"backend_cycles_idle", "", ROLE_BACKEND_STALLS, ROLE_CYCLES, 1},
    {"l1d_miss_rate", " CacheMisses ", ROLE_L1D_MISSES, ROLE_L1D_LOADS, 100},
    {"l1i_miss_rate", " CacheMisses ", ROLE_L1I_MISSES, ROLE_L1I_LOADS, 100},
    {"llc_miss_rate", " CacheMisses ", ROLE_LLC_MISSES, ROLE_LLC_LOADS, 100},
    {"dtlb_miss_rate", " TLB ", ROLE_DTLB_MISSES, ROLE_DTLB_LOADS, 100},
    {"itlb_miss_rate", " TLB ", ROLE_ITLB_MISSES, ROLE_ITLB_LOADS, 100},
    {"tma_retiring", " TopdownL1 ", ROLE_RETIRING, ROLE_RETIRING, 100},
    {"tma_bad_speculation", " TopdownL1 ", ROLE_BAD_SPECULATION, ROLE_RETIRING, 100},
    {"tma_frontend_bound", " TopdownL1 ", ROLE_FRONTEND_BOUND, ROLE_RETIRING, 100},
    {"tma_backend_bound", " TopdownL1 ", ROLE_BACKEND_BOUND, ROLE_RETIRING, 100},
};

static struct error *unknown_metric(const char *name)
{
    AUTO_BUFFER names = {0};
    AUTO_BUFFER group_names = {0};
    string_vec groups = {0};
    array_each (metric, metrics) {
        buffer_printf(&names, "%s%s", names.count ? ", " : "", metric->name);
        text_split(&groups, metric->groups, " ");
    }
    vec_sort(&groups, compare_strings);
    vec_each (group, &groups)
        if (group == groups.items || !text_equal(group[-1], *group))
            buffer_printf(&group_names, "%s%s", group_names.count ? ", " : "", *group);
    string_vec_deinit(&groups);
    return error_remedy(error_usage("ferv has no metric or group called '%s'", name),
                        "Its metrics are %s. Their groups are %s.", buffer_as_text(&names),
                        buffer_as_text(&group_names));
}

static void add_once(metric_list *chosen, const struct metric *metric)
{
    vec_each (earlier, chosen)
        if (*earlier == metric)
            return;
    vec_push(chosen, metric);
}

static struct error *choose(metric_list *chosen, const char *name)
{
    AUTO_FREE char *as_group = xasprintf(" %s ", name);
    bool is_known = false;
    array_each (metric, metrics) {
        if (strcasecmp(metric->name, name) != 0 && !strcasestr(metric->groups, as_group))
            continue;
        add_once(chosen, metric);
        is_known = true;
    }
    return is_known ? NULL : unknown_metric(name);
}

struct error *metrics_choose(metric_list *chosen, const char *names)
{
    string_vec words = {0};
    text_split(&words, names, ", ");
    struct error *error = words.count ? NULL : unknown_metric(names);
    for (size_t i = 0; i < words.count && !error; i++)
        error = choose(chosen, words.items[i]);
    string_vec_deinit(&words);
    return error;
}

void metrics_list(metric_list *all)
{
    array_each (metric, metrics)
        vec_push(all, metric);
}

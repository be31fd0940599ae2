#include "capture/perf/memory_events.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/text.h"

static bool has_alias(const struct pmu *pmu, const char *alias)
{
    AUTO_FREE char *terms = pmu_alias_terms(pmu, alias);
    return terms != NULL;
}

char *memory_events_for(const pmu_list *pmus, const struct memory_choice *choice)
{
    AUTO_BUFFER text = {0};
    vec_each (pmu, pmus) {
        const char *name = pmu->name;
        /* From Sapphire Rapids on, loads have their latency only behind this leader. */
        bool needs_leader = has_alias(pmu, "mem-loads-aux");
        if (text_equal(name, "ibs_op"))
            buffer_text(&text, ",ibs_op//");
        if (choice->loads && has_alias(pmu, "mem-loads") && needs_leader)
            buffer_printf(&text, ",{%s/mem-loads-aux/,%s/mem-loads,ldlat=%" PRIu64 "/P}", name,
                          name, choice->least_latency);
        else if (choice->loads && has_alias(pmu, "mem-loads"))
            buffer_printf(&text, ",%s/mem-loads,ldlat=%" PRIu64 "/P", name, choice->least_latency);
        if (choice->stores && has_alias(pmu, "mem-stores"))
            buffer_printf(&text, ",%s/mem-stores/P", name);
    }
    return text.count ? xstrdup(buffer_as_text(&text) + 1) : NULL;
}

bool memory_events_work(const pmu_list *pmus, const struct negotiator *negotiator)
{
    vec_each (pmu, pmus)
        if ((has_alias(pmu, "mem-loads") && negotiator_can_sample(negotiator, "mem-loads:up", 0)) ||
            (text_equal(pmu->name, "ibs_op") &&
             negotiator_can_sample(negotiator, "ibs_op//,ibs_op//u", 0)))
            return true;
    return false;
}

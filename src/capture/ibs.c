#include "capture/ibs.h"

#include <errno.h>

#include "base/text.h"
#include "event/pmu.h"

#define SOME_PERIOD (1 << 16)

/* 0 if the machine has no such PMU. */
static u32 type_of(const char *name)
{
    pmu_list pmus = {0};
    u32 type = 0;
    pmus_read(&pmus);
    vec_each (pmu, &pmus)
        type = text_equal(pmu->name, name) ? pmu->type : type;
    pmus_deinit(&pmus);
    return type;
}

bool ibs_would_take(const struct perf_event_attr *attr)
{
    u32 type = type_of("ibs_op");
    if (attr->type < PERF_TYPE_MAX)
        return type && attr->precise_ip && event_is_hardware(attr);
    return attr->type == type || attr->type == type_of("ibs_fetch");
}

enum privilege ibs_obstacle(bool is_cpu_wide)
{
    struct perf_event_attr plain = {.type = type_of("ibs_op"), .sample_period = SOME_PERIOD};
    if (!plain.type)
        return PRIVILEGE_PRECISION;
    int on_task = event_probe(&plain);
    if (on_task == EACCES || on_task == EPERM)
        return PRIVILEGE_IBS_AS_USER;
    return on_task && !is_cpu_wide ? PRIVILEGE_IBS_ON_TASKS : PRIVILEGE_IBS_FILTERED;
}

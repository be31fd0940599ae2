#include <stdio.h>
#include <stdlib.h>

#include "stand_in.h"

struct machine machine;

void give_up(const char *why)
{
    fprintf(stderr, "the stand-in cannot go on: %s\n", why);
    abort();
}

/* "RELEASE WATCHDOG CPU_LIMIT", and for each PMU "MODEL TYPE FIRST_CPU LAST_CPU". */
bool machine_load(void)
{
    const char *text = getenv("STAND_IN");
    char name[32];
    int watchdog, length;
    if (!text)
        return false;
    if (sscanf(text, "%d %d %d%n", &machine.release, &watchdog, &machine.cpu_limit, &length) != 3)
        give_up("STAND_IN is not a description");
    machine.has_watchdog = watchdog;
    for (struct pmu pmu; sscanf(text += length, "%31s %u %d %d%n", name, &pmu.type, &pmu.first_cpu,
                                &pmu.last_cpu, &length) == 4;) {
        if (!(pmu.model = model_named(name)) || machine.pmu_count == MOST_PMUS)
            give_up("STAND_IN has an unknown PMU, or too many");
        machine.is_hybrid |= pmu.first_cpu > 0;
        machine.pmus[machine.pmu_count++] = pmu;
    }
    return true;
}

bool pmu_has_cpu(const struct pmu *pmu, int cpu)
{
    return cpu >= pmu->first_cpu && cpu <= pmu->last_cpu;
}

#include "analysis/self_test/machine_facts.h"

#include <inttypes.h>
#include <sched.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/host.h"
#include "capture/permits.h"
#include "event/pmu.h"

#define STEAL_COLUMN 8
#define QUEUED_COLUMN 1

static void add(struct self_test_results *results, const char *key, char *text)
{
    vec_push(&results->facts, (struct self_fact){key, text});
}

static cpu_set_t allowed_cpus(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
        CPU_ZERO(&allowed);
    return allowed;
}

static char *describe_cpu(const struct host_facts *host)
{
    if (*host->cpu)
        return xstrdup(host->cpu);
    AUTO_FREE char *id =
        file_read_text("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1");
    return id ? xasprintf("MIDR %s", id) : xstrdup("unknown");
}

static char *describe_pmus(void)
{
    pmu_list pmus = {0};
    buffer text = {0};
    pmus_read(&pmus);
    vec_each (pmu, &pmus) {
        if (pmu->is_uncore)
            continue;
        buffer_printf(&text, "%s%s", text.count ? ", " : "", pmu->name);
        if (pmu->cpus.count)
            buffer_printf(&text, " (%zu CPU%s)", pmu->cpus.count, pmu->cpus.count == 1 ? "" : "s");
    }
    pmus_deinit(&pmus);
    buffer_text(&text, text.count ? "" : "none");
    return buffer_as_text(&text);
}

static char *describe_settings(void)
{
    static const char *const names[] = {
        "perf_event_paranoid", "kptr_restrict", "perf_event_max_sample_rate",
        "perf_event_mlock_kb", "nmi_watchdog",  "yama/ptrace_scope"};
    buffer text = {0};
    struct rlimit locked = {0};
    array_each (name, names) {
        AUTO_FREE char *value = file_read_text("/proc/sys/kernel/%s", *name);
        if (value)
            buffer_printf(&text, "%s=%s ", *name, value);
    }
    getrlimit(RLIMIT_MEMLOCK, &locked);
    if (locked.rlim_cur == RLIM_INFINITY)
        buffer_text(&text, "memlock_kb=unlimited");
    else
        buffer_printf(&text, "memlock_kb=%" PRIu64, (u64)locked.rlim_cur / KIB);
    return buffer_as_text(&text);
}

static char *describe_user(void)
{
    struct permits permits = permits_read();
    return xasprintf("%s%s%s%s", geteuid() ? "ordinary" : "root",
                     permits.has_perfmon ? ", CAP_PERFMON" : "",
                     permits.has_ptrace ? ", CAP_SYS_PTRACE" : "",
                     permits.has_seccomp_filter ? ", under seccomp" : "");
}

void self_test_describe_machine(struct self_test_results *results)
{
    struct host_facts host;
    cpu_set_t allowed = allowed_cpus();
    AUTO_FREE char *load = file_read_text("/proc/loadavg");
    host_facts_read(&host);
    add(results, "ferv", xstrdup(FERV_VERSION));
    add(results, "kernel", xasprintf("%s %s", host.names.release, host.names.machine));
    add(results, "cpu", describe_cpu(&host));
    add(results, "cpus",
        xasprintf("%u online, %d allowed, load %.*s", host.cpus_online, CPU_COUNT(&allowed),
                  load ? (int)strcspn(load, " ") : 1, load ? load : "?"));
    add(results, "pmus", describe_pmus());
    add(results, "settings", describe_settings());
    add(results, "user", describe_user());
}

/* The number in a column of a file's first line, or 0. */
static u64 read_column(const char *path, size_t column)
{
    char text[256] = {0};
    string_vec words = {0};
    u64 number = 0;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    file_read_at(fd, text, sizeof(text) - 1, 0);
    text_split(&words, text, " \n");
    if (words.count > column)
        text_to_u64(words.items[column], &number);
    string_vec_deinit(&words);
    return number;
}

u64 machine_stolen_time(void)
{
    return read_column("/proc/stat", STEAL_COLUMN) * (SECOND / (u64)sysconf(_SC_CLK_TCK));
}

u64 machine_queued_time(void)
{
    return read_column("/proc/self/schedstat", QUEUED_COLUMN);
}

size_t machine_pick_cores(i32_vec *cpus)
{
    pmu_list pmus = {0};
    cpu_set_t allowed = allowed_cpus();
    pmus_read(&pmus);
    vec_each (pmu, &pmus)
        vec_each (cpu, &pmu->cpus)
            if (pmu->is_core && CPU_ISSET(*cpu, &allowed)) {
                vec_push(cpus, *cpu);
                break;
            }
    size_t kinds = pmus_count_cores(&pmus);
    pmus_deinit(&pmus);
    return kinds;
}

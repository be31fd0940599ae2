#include "capture/checkup.h"

#include <errno.h>
#include <inttypes.h>

#include "base/capability.h"
#include "base/file.h"
#include "base/printable.h"
#include "base/text.h"
#include "binary/kernel/kallsyms.h"
#include "capture/bpf/kernel_walker.h"
#include "capture/host.h"
#include "capture/ibs.h"
#include "capture/perf/memory_events.h"
#include "capture/perf/ring_set.h"
#include "capture/permits.h"
#include "capture/process/target.h"
#include "event/pmu.h"
#include "event/tracefs.h"

struct checkup {
    check_list *checks;
    struct permits permits;
    bool has_events;
    struct negotiator negotiator;
};

/* Takes `detail`, which is for when it works. */
static void add(struct checkup *checkup, const char *id, const char *title, bool works,
                enum privilege privilege, char *detail)
{
    struct check check = {id, title, works, detail, NULL};
    if (!works) {
        free(detail);
        check.detail = permits_obstacle(&checkup->permits, privilege);
        check.remedy = permits_remedy(&checkup->permits, privilege);
    }
    vec_push(checkup->checks, check);
}

/* Where there are no perf events at all, that is why nothing built on them works. */
static enum privilege blame(const struct checkup *checkup, enum privilege privilege)
{
    return checkup->has_events ? privilege : PRIVILEGE_OWN_PROCESSES;
}

static bool can_sample(const struct checkup *checkup, const char *name, u64 branch_filter)
{
    return negotiator_can_sample(&checkup->negotiator, name, branch_filter);
}

static void check_hardware(struct checkup *checkup)
{
    pmu_list pmus = {0};
    buffer names = {0};
    bool heeds_precision = false; /* ARM's PMUs accept a request for it, and ignore it */
    pmus_read(&pmus);
    vec_each (pmu, &pmus) {
        if (pmu->is_core)
            buffer_printf(&names, "%s%s", names.count ? ", " : "PMU: ", pmu->name);
        heeds_precision |= pmu->is_core && text_starts(pmu->name, "cpu");
    }
    bool has_accesses = memory_events_work(&pmus, &checkup->negotiator);
    pmus_deinit(&pmus);
    if (names.count && checkup->permits.has_watchdog)
        buffer_text(&names, "; the NMI watchdog holds one counter (kernel.nmi_watchdog)");
    add(checkup, "counters", "hardware counters", can_sample(checkup, "cycles:u", 0),
        blame(checkup, PRIVILEGE_COUNTERS), buffer_as_text(&names));

    enum privilege imprecise = blame(checkup, ibs_obstacle(false));
    add(checkup, "precise", "precise sampling",
        heeds_precision && can_sample(checkup, "cycles:up,cycles:p", 0), imprecise, NULL);
    add(checkup, "memory", "loads and stores (mem record)", has_accesses, imprecise, NULL);
    if (imprecise == PRIVILEGE_PRECISION && !has_accesses)
        vec_last(checkup->checks)->remedy = "It records page faults and their addresses instead.";

    u64 in_user = PERF_SAMPLE_BRANCH_USER;
    add(checkup, "branches", "branch records",
        can_sample(checkup, "cycles:u", PERF_SAMPLE_BRANCH_ANY | in_user),
        blame(checkup, PRIVILEGE_BRANCHES),
        can_sample(checkup, "cycles:u", PERF_SAMPLE_BRANCH_CALL_STACK | in_user)
            ? NULL
            : xstrdup("for -b and -j, but not for --call-graph lbr"));
}

/* Maps the rings that `ferv run` would for a command. */
static void check_rings(struct checkup *checkup)
{
    struct ring_set rings;
    struct sizing_facts facts = {.events = 1, .copies_stacks = true, .has_switches = true};
    int cause = ring_set_open(&rings, &(struct target){.command = (char *[]){NULL}},
                              &(struct sampling){0}, &facts);
    add(checkup, "locked_memory", "locked memory for stacks", !cause && !rings.sizing.is_cramped,
        blame(checkup, PRIVILEGE_LOCKED_MEMORY),
        xasprintf("%" PRIu64 " KiB a CPU, and %" PRIu64 " KiB of each stack",
                  rings.sizing.rings[RING_SAMPLES] / KIB,
                  ALIGN_UP(rings.sizing.stack_size, KIB) / KIB));
    ring_set_close(&rings);
}

static void check_walker(struct checkup *checkup, const struct diag *log)
{
    struct check check = {.id = "kernel_unwind", .title = "stacks walked in the kernel"};
    bool walks_from_kernel = false;
    struct error *error = checkup->has_events
                              ? kernel_walker_try(host_arch(), log, &walks_from_kernel)
                              : error_new("there are no perf events");
    check.works = !error;
    if (error) {
        check.detail = xasprintf("ferv walks copies of them, as %s", error->message);
        check.remedy = "Copies serve for all but deep stacks under load. The kernel's walker takes "
                       "Linux 6.1, the right to use BPF, and a ferv that was built with clang.";
    } else {
        check.detail =
            xstrdup(walks_from_kernel ? "BPF is permitted, so -g uses it"
                                      : "only for samples in user code, as this kernel has no BTF");
    }
    vec_push(checkup->checks, check);
    error_destroy(error);
}

static void check_tracepoints(struct checkup *checkup, bool sees_kernel)
{
    AUTO_CLOSE int tracefs = tracefs_open();
    checkup->permits.tracefs_failure = tracefs < 0 ? errno : 0;
    add(checkup, "tracefs", "tracepoints (tracefs)", tracefs >= 0 && sees_kernel,
        tracefs < 0 ? PRIVILEGE_TRACEFS : blame(checkup, PRIVILEGE_KERNEL), NULL);
}

void checkup_run(check_list *checks, const struct diag *log)
{
    struct perf_event_attr dummy = event_dummy();
    struct checkup checkup = {checks,
                              permits_read(),
                              !event_probe(&dummy),
                              {.permits = &checkup.permits, .probe = event_probe_group}};
    const struct permits *permits = &checkup.permits;
    bool sees_kernel = can_sample(&checkup, "cpu-clock", 0);
    add(&checkup, "own_processes", "your own processes", checkup.has_events,
        PRIVILEGE_OWN_PROCESSES,
        xasprintf("kernel.perf_event_paranoid is %d, and no seccomp filter is in the way",
                  permits->paranoid));
    add(&checkup, "kernel", "time in the kernel", sees_kernel, blame(&checkup, PRIVILEGE_KERNEL),
        NULL);
    add(&checkup, "kernel_names", "kernel names", kernel_text_address(), PRIVILEGE_KERNEL_ADDRESSES,
        xasprintf("kernel.kptr_restrict is %d", permits->kptr_restrict));
    add(&checkup, "system", "the whole system (-a)", permits_whole_cpus(),
        blame(&checkup, PRIVILEGE_WHOLE_CPUS), NULL);
    add(&checkup, "other_users", "other users' processes",
        checkup.has_events && permits->has_ptrace,
        blame(&checkup, permits->has_perfmon ? PRIVILEGE_OTHER_USERS_MAPS : PRIVILEGE_OTHER_USERS),
        xasprintf("with CAP_SYS_PTRACE%s",
                  permits->has_perfmon ? NAMING_CAPABILITY(" and CAP_", "") : ""));
    check_tracepoints(&checkup, sees_kernel);
    check_rings(&checkup);
    check_walker(&checkup, log);
    check_hardware(&checkup);
}

void checkup_deinit(check_list *checks)
{
    vec_each (check, checks)
        free(check->detail);
    vec_deinit(checks);
}

#include "analysis/verdict/verdict.h"

#include "base/clock.h"
#include "base/printable.h"

/* Shares of the CPU time. */
#define LOCK_ABOVE 0.5
#define RUNQUEUE_ABOVE 0.7
#define OVERSUBSCRIBED_ABOVE 2.5
#define KERNEL_ABOVE 0.5
#define FAULTS_ABOVE 0.35
/* Shares of the wall time. */
#define LOCK_AT_LEAST 0.25
#define WAITING_ABOVE 0.5
#define SEEN_AT_LEAST 0.05 /* less is seen where the sampler was stopped with its target */
#define SATURATED_ABOVE 0.75
#define BUSY_AT_LEAST 0.05
#define THROTTLED_ABOVE 0.25 /* also of the quota's periods */
#define SHORTEST_RUN 0.02    /* in seconds */
/* A fault takes 1 to 10 microseconds, so at this rate they can explain the time in the kernel. */
#define FAULTS_A_KERNEL_SECOND 60000

static const struct {
    const char *name, *thesis, *purpose, *command;
    bool reads_recording;
} bounds[] = {
    [BOUND_UNKNOWN] = {NULL, NULL, "for every function and its callers", "ferv report -g", true},
    [BOUND_CPU] = {"cpu", "It is CPU-bound", "for every function and its callers", "ferv report -g",
                   true},
    [BOUND_MEMORY] = {"memory", "It is memory-bound", "for the loads that stall", "ferv annotate",
                      true},
    [BOUND_BRANCH] = {"branch", "It is bound by branch misses", "for the branches",
                      "ferv record -g -e branch-misses", false},
    [BOUND_KERNEL] = {"kernel", "It is bound by the kernel", "for its system calls",
                      "ferv trace -s", false},
    [BOUND_PAGE_FAULTS] = {"page-faults", "It is bound by page faults",
                           "for who touches new memory", "ferv record -g -e page-faults", false},
    [BOUND_IO] = {"io", "It waits for I/O", "for the slow calls and their files",
                  "ferv trace --duration 1", false},
    [BOUND_LOCK] = {"lock", "It waits for a lock", "for each lock, its waiters and its holders",
                    "ferv lock report", true},
    [BOUND_SLEEP] = {"sleep", "It mostly sleeps", "for all the waits and their callers",
                     "ferv report --wall -g", true},
    [BOUND_RUNQUEUE] = {"runqueue", "It waits for a CPU", "for each thread's delays",
                        "ferv sched record", false},
    [BOUND_QUOTA] = {"quota", "It is held back by its CPU quota", "for what it spends the quota on",
                     "ferv report -g", true},
    [BOUND_UNCLEAR] = {"unclear", "The cause is unclear", "for all that was seen",
                       "ferv report --wall -g", true},
};

const char *bound_name(enum bound bound)
{
    return bounds[bound].name;
}

void bound_advice(enum bound bound, const char **purpose, const char **command,
                  bool *reads_recording)
{
    *purpose = bounds[bound].purpose;
    *command = bounds[bound].command;
    *reads_recording = bounds[bound].reads_recording;
}

bool bound_is_about(enum bound bound, enum wait_kind kind)
{
    return (bound == BOUND_LOCK && wait_is_on_lock(kind)) ||
           (bound == BOUND_IO && kind == WAIT_IO) || (bound == BOUND_SLEEP && kind == WAIT_SLEEP);
}

static double on_locks(const double *by_kind)
{
    double sum = 0;
    for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
        sum += wait_is_on_lock(kind) ? by_kind[kind] : 0;
    return sum;
}

static const struct finding *find(const struct evidence *evidence, enum finding_kind kind)
{
    vec_each (finding, &evidence->findings)
        if (finding->kind == kind)
            return finding;
    return NULL;
}

/* Waits for children, threads and conditions have their cause in another thread, and get no say. */
static enum bound bound_of_waiting(const struct evidence *evidence)
{
    const double *longest = evidence->longest;
    double most = MAX(MAX(longest[WAIT_IO], longest[WAIT_SLEEP]), longest[WAIT_PAGE_FAULT]);
    if (on_locks(evidence->waited) > MAX(LOCK_AT_LEAST * evidence->wall, 0.4 * most))
        return BOUND_LOCK;
    if (most < 0.2 * evidence->all_blocked) /* a timed wait on a condition is how runtimes sleep */
        return evidence->waited[WAIT_UNKNOWN] > 0.5 * evidence->all_blocked &&
                       evidence->waited[WAIT_CONDITION] + evidence->waited[WAIT_FUTEX] <
                           0.5 * evidence->all_blocked
                   ? BOUND_UNCLEAR
                   : BOUND_SLEEP;
    return longest[WAIT_IO] >= 0.9 * most ? BOUND_IO
           : longest[WAIT_SLEEP] == most  ? BOUND_SLEEP
                                          : BOUND_PAGE_FAULTS;
}

static enum bound bound_of_running(const struct evidence *evidence, double cpu)
{
    bool has_faults = evidence->fault_share >= 0
                          ? evidence->fault_share > 0.5
                          : evidence->faults > FAULTS_A_KERNEL_SECOND * evidence->kernel;
    if (has_faults && evidence->kernel > FAULTS_ABOVE * cpu)
        return BOUND_PAGE_FAULTS;
    if (evidence->kernel > KERNEL_ABOVE * cpu)
        return BOUND_KERNEL;
    return find(evidence, FINDING_MEMORY)         ? BOUND_MEMORY
           : find(evidence, FINDING_BRANCHES_BAD) ? BOUND_BRANCH
                                                  : BOUND_CPU;
}

static double held_by_waits(const struct evidence *evidence)
{
    double sum = 0;
    for (enum wait_kind kind = 0; kind < WAIT_KIND_COUNT; kind++)
        sum += kind == WAIT_RUNNABLE ? 0 : evidence->held[kind];
    return sum;
}

static double held_by_work(const struct evidence *evidence)
{
    return evidence->held_running + evidence->held[WAIT_RUNNABLE];
}

bool evidence_is_brief(const struct evidence *evidence)
{
    return evidence->wall < SHORTEST_RUN;
}

bool evidence_is_idle(const struct evidence *evidence)
{
    return evidence->knows_causes && !evidence->has_path &&
           held_by_waits(evidence) + held_by_work(evidence) < BUSY_AT_LEAST * evidence->wall;
}

/* The kernel sums it over CPUs, on each of which the same wall time may pass. */
double evidence_held_back(const struct evidence *evidence)
{
    double ran = evidence->has_path ? evidence->held_running
                                    : (evidence->user + evidence->kernel) / MAX(evidence->cpus, 1);
    return MAX(MIN(MIN(evidence->throttled, evidence->throttled_share * evidence->wall),
                   evidence->wall - ran),
               0);
}

/* Others in its cgroup may be the ones that use the quota up; it must have waited for that. */
static bool is_throttled(const struct evidence *evidence)
{
    return evidence->quota > 0 && evidence->throttled_share > THROTTLED_ABOVE &&
           evidence->throttled > THROTTLED_ABOVE * evidence->wall &&
           (evidence->runnable > THROTTLED_ABOVE * evidence->wall ||
            evidence->user + evidence->kernel > evidence->quota * evidence->wall / 2);
}

/*
 * Time that ends in a wait for another thread is the delay of a wake-up, or has no known cause. If
 * that is most of it, the answer is BOUND_UNKNOWN for a target that is mostly busy all the same.
 */
static enum bound bound_of_held(const struct evidence *evidence)
{
    const double *held = evidence->held;
    const struct {
        enum bound bound;
        double time;
    } kinds[] = {{BOUND_IO, held[WAIT_IO]},
                 {BOUND_SLEEP, held[WAIT_SLEEP]},
                 {BOUND_LOCK, on_locks(held)},
                 {BOUND_PAGE_FAULTS, held[WAIT_PAGE_FAULT]}},
      *most = kinds;
    array_each (kind, kinds)
        most = kind->time > most->time ? kind : most;
    if (most->time > held_by_waits(evidence) / 3)
        return most->bound;
    return evidence->all_blocked > WAITING_ABOVE * evidence->wall ? BOUND_UNCLEAR : BOUND_UNKNOWN;
}

static bool waits_for_locks(const struct evidence *evidence, double cpu)
{
    double locked = evidence->knows_causes ? evidence->locked : on_locks(evidence->waited);
    double whole = MAX(evidence->wall, held_by_waits(evidence) + held_by_work(evidence));
    return locked > LOCK_ABOVE * cpu && locked > LOCK_AT_LEAST * whole &&
           locked > evidence->runnable / 2;
}

static bool waits_for_cpus(const struct evidence *evidence, double cpu)
{
    bool is_saturated = cpu > SATURATED_ABOVE * evidence->cpus * evidence->wall;
    return evidence->runnable > (is_saturated ? OVERSUBSCRIBED_ABOVE : RUNQUEUE_ABOVE) * cpu &&
           (!evidence->has_path ||
            evidence->held[WAIT_RUNNABLE] > RUNQUEUE_ABOVE / 2 * evidence->held_running);
}

enum bound bound_of(const struct evidence *evidence)
{
    double cpu = evidence->user + evidence->kernel;
    if (evidence->privileged)
        return BOUND_UNKNOWN;
    if (evidence_is_brief(evidence))
        return BOUND_UNCLEAR;
    if (!evidence->knows_waits)
        return cpu > WAITING_ABOVE * evidence->wall ? bound_of_running(evidence, cpu)
                                                    : BOUND_UNKNOWN;
    if (cpu + evidence->runnable + evidence->all_blocked < SEEN_AT_LEAST * evidence->wall)
        return BOUND_UNKNOWN;
    if (is_throttled(evidence))
        return BOUND_QUOTA;
    if ((!evidence->knows_causes || evidence_is_idle(evidence)) &&
        evidence->all_blocked > WAITING_ABOVE * evidence->wall)
        return bound_of_waiting(evidence);
    if (waits_for_locks(evidence, cpu))
        return BOUND_LOCK;
    if (held_by_waits(evidence) > held_by_work(evidence) && bound_of_held(evidence))
        return bound_of_held(evidence);
    if (waits_for_cpus(evidence, cpu))
        return BOUND_RUNQUEUE;
    return cpu > 0 ? bound_of_running(evidence, cpu) : BOUND_UNKNOWN;
}

static struct short_text duration(double seconds)
{
    return printable_duration((u64)(seconds * SECOND));
}

static char *reason_for_waiting(enum bound bound, const struct evidence *evidence)
{
    double held = evidence->held[bound == BOUND_IO ? WAIT_IO : WAIT_SLEEP];
    if (!evidence->knows_causes || evidence_is_idle(evidence))
        return xasprintf("for %.0f%% of the wall time, no thread could run",
                         MIN(100 * evidence->all_blocked / evidence->wall, 100));
    if (evidence->has_path)
        return xasprintf("that is %.0f%% of what the end waited for",
                         MIN(100 * held / evidence->wall, 100));
    return xasprintf("its busy threads were held up by that for %s, and ran for %s",
                     duration(held).text, duration(evidence->user + evidence->kernel).text);
}

static char *reason_for_doubt(const struct evidence *evidence)
{
    if (evidence_is_brief(evidence))
        return xasprintf("it ran for %s, which is too little to judge. Give it more work, or run "
                         "it in a loop, for a second or so",
                         duration(evidence->wall).text);
    return xstrdup(
        "it mostly waits, and what for could not be seen. With perf events and as root, ferv sees "
        "each wait's stack and who ends it");
}

static char *reason_for(enum bound bound, const struct evidence *evidence)
{
    double cpu = evidence->user + evidence->kernel,
           in_kernel = cpu ? 100 * evidence->kernel / cpu : 0;
    const char *cpu_time =
        evidence->is_partly_off_path ? "the CPU time that the end waited for" : "its CPU time";
    if (bound == BOUND_PAGE_FAULTS && evidence->held[WAIT_PAGE_FAULT] > held_by_work(evidence))
        return xasprintf("it was blocked on them for %s",
                         duration(evidence->held[WAIT_PAGE_FAULT]).text);
    switch (bound) {
    case BOUND_MEMORY:
    case BOUND_BRANCH:
        return xstrdup(find(evidence, bound == BOUND_MEMORY ? FINDING_MEMORY : FINDING_BRANCHES_BAD)
                           ->evidence);
    case BOUND_KERNEL:
        return xasprintf("%.0f%% of %s is there", in_kernel, cpu_time);
    case BOUND_PAGE_FAULTS:
        return xasprintf("it took %s, and %.0f%% of %s is in the kernel",
                         printable_count((u64)evidence->faults).text, in_kernel, cpu_time);
    case BOUND_LOCK:
        return xasprintf("its threads were blocked on locks for %s, and ran for %s",
                         duration(on_locks(evidence->waited)).text, duration(cpu).text);
    case BOUND_RUNQUEUE:
        return xasprintf("its threads were ready to run for %s, and ran for %s",
                         duration(evidence->runnable).text, duration(cpu).text);
    case BOUND_QUOTA:
        return xasprintf(
            "its cgroup may use %.2f CPUs, and was throttled in %.0f%% of its periods. "
            "The cause is that limit: it takes %.0f%% of the wall time, and raising "
            "it would save at most %s",
            evidence->quota, 100 * evidence->throttled_share,
            100 * evidence_held_back(evidence) / evidence->wall,
            duration(evidence_held_back(evidence)).text);
    case BOUND_UNCLEAR:
        return reason_for_doubt(evidence);
    case BOUND_CPU:
        return xasprintf("it kept %.2f CPUs busy, %.0f%% in its own code",
                         (evidence->shown_user + evidence->shown_kernel) / evidence->wall,
                         100 - 100 * evidence->shown_kernel /
                                   MAX(evidence->shown_user + evidence->shown_kernel, 1e-9));
    default:
        return reason_for_waiting(bound, evidence);
    }
}

char *bound_sentence(enum bound bound, const struct evidence *evidence)
{
    AUTO_FREE char *reason = bound ? reason_for(bound, evidence) : NULL;
    if (reason && bound <= BOUND_PAGE_FAULTS && evidence->knows_causes && !evidence->has_path &&
        evidence->all_blocked > WAITING_ABOVE * evidence->wall)
        return xasprintf("It was idle for %.0f%% of the time. When it works, it%s: %s.",
                         MIN(100 * evidence->all_blocked / evidence->wall, 100),
                         bounds[bound].thesis + strlen("It"), reason);
    if (reason)
        return xasprintf("%s: %s.", bounds[bound].thesis, reason);
    if (evidence->privileged)
        return xasprintf("There is no verdict: the kernel stopped measuring at the exec of '%s'.",
                         evidence->privileged);
    return xstrdup(evidence->knows_waits
                       ? "It mostly waits, and for what could not be seen."
                       : "It mostly waited, and this recording has only its time on a CPU.");
}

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
    [BOUND_LOCK] = {"lock", "It waits for a lock", "for each lock and who waits for it",
                    "ferv lock report", true},
    [BOUND_SLEEP] = {"sleep", "It mostly sleeps", "for all the waits and their callers",
                     "ferv report --wall -g", true},
    [BOUND_RUNQUEUE] = {"runqueue", "It waits for a CPU", "for each thread's delays",
                        "ferv sched record", false},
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
                   ? BOUND_UNKNOWN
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

enum bound bound_of(const struct evidence *evidence)
{
    double cpu = evidence->user + evidence->kernel, locked = on_locks(evidence->waited);
    bool is_saturated = cpu > SATURATED_ABOVE * evidence->cpus * evidence->wall;
    if (evidence->privileged)
        return BOUND_UNKNOWN;
    if (!evidence->knows_waits)
        return cpu > WAITING_ABOVE * evidence->wall ? bound_of_running(evidence, cpu)
                                                    : BOUND_UNKNOWN;
    if (cpu + evidence->runnable + evidence->all_blocked < SEEN_AT_LEAST * evidence->wall)
        return BOUND_UNKNOWN;
    if (evidence->all_blocked > WAITING_ABOVE * evidence->wall)
        return bound_of_waiting(evidence);
    if (locked > LOCK_ABOVE * cpu && locked > LOCK_AT_LEAST * evidence->wall &&
        locked > evidence->runnable / 2)
        return BOUND_LOCK;
    if (evidence->runnable > (is_saturated ? OVERSUBSCRIBED_ABOVE : RUNQUEUE_ABOVE) * cpu)
        return BOUND_RUNQUEUE;
    return cpu > 0 ? bound_of_running(evidence, cpu) : BOUND_UNKNOWN;
}

static struct short_text duration(double seconds)
{
    return printable_duration((u64)(seconds * SECOND));
}

static char *reason_for(enum bound bound, const struct evidence *evidence)
{
    double cpu = evidence->user + evidence->kernel,
           in_kernel = cpu ? 100 * evidence->kernel / cpu : 0;
    switch (bound) {
    case BOUND_MEMORY:
    case BOUND_BRANCH:
        return xstrdup(find(evidence, bound == BOUND_MEMORY ? FINDING_MEMORY : FINDING_BRANCHES_BAD)
                           ->evidence);
    case BOUND_KERNEL:
        return xasprintf("%.0f%% of its CPU time is there", in_kernel);
    case BOUND_PAGE_FAULTS:
        return xasprintf("it took %s, and %.0f%% of its CPU time is in the kernel",
                         printable_count((u64)evidence->faults).text, in_kernel);
    case BOUND_LOCK:
        return xasprintf("its threads were blocked on locks for %s, and ran for %s",
                         duration(on_locks(evidence->waited)).text, duration(cpu).text);
    case BOUND_RUNQUEUE:
        return xasprintf("its threads were ready to run for %s, and ran for %s",
                         duration(evidence->runnable).text, duration(cpu).text);
    case BOUND_CPU:
        return xasprintf("it kept %.2f CPUs busy, %.0f%% in its own code",
                         (evidence->shown_user + evidence->shown_kernel) / evidence->wall,
                         100 - in_kernel);
    default:
        return xasprintf("for %.0f%% of the wall time, no thread could run",
                         MIN(100 * evidence->all_blocked / evidence->wall, 100));
    }
}

char *bound_sentence(enum bound bound, const struct evidence *evidence)
{
    AUTO_FREE char *reason = bound ? reason_for(bound, evidence) : NULL;
    if (reason)
        return xasprintf("%s: %s.", bounds[bound].thesis, reason);
    if (evidence->privileged)
        return xasprintf("There is no verdict: the kernel stopped measuring at the exec of '%s'.",
                         evidence->privileged);
    return xstrdup(evidence->knows_waits
                       ? "It mostly waits, and for what could not be seen."
                       : "It mostly waited, and this recording has only its time on a CPU.");
}

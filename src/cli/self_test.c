#include "cli/self_test.h"

#include <inttypes.h>
#include <signal.h>

#include "analysis/counts/count_table.h"
#include "analysis/self_test/machine_facts.h"
#include "analysis/self_test/observation.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/process/subject.h"
#include "cli/reading.h"
#include "cli/recording.h"
#include "pipeline/live/counting.h"

#define SIGNAL_EXIT 128
/* A smaller share of samples or stacks that were given up is no excuse for a wrong answer. */
#define NOTABLE_PERCENT 2

struct self_test {
    enum sampler_choice sampler;
    struct self_test_results *results;
    struct console console;
    char *recording;
    struct subject_program subject;
    i32_vec cores; /* one of each kind */
    bool was_interrupted;

    /* Of the trial that is being judged: */
    struct conditions conditions;
    struct observation observation;
    struct count_table counts;
};

static struct bounds own_bounds(const struct self_test *test, const char *name)
{
    AUTO_FREE char *most = xasprintf("%s:most", name);
    return (struct bounds){subject_figure(&test->subject, name),
                           subject_figure(&test->subject, most)};
}

static const char *const shares[] = {"share_large", "share_medium", "share_small"};

static struct judgement check_shares(const struct self_test *test)
{
    u64 times[ARRAY_SIZE(shares)];
    struct sighting seen[ARRAY_SIZE(shares)];
    for (size_t i = 0; i < ARRAY_SIZE(shares); i++) {
        times[i] = subject_figure(&test->subject, shares[i]);
        seen[i] = observe_function(&test->observation, shares[i], ANY_THREAD);
    }
    return judge_shares(times, seen, ARRAY_SIZE(shares), &test->conditions);
}

/* Of the functions whose names start so: each in each thread, or all as one. */
static struct judgement check_coverage(const struct self_test *test, const char *prefix,
                                       bool as_one)
{
    VEC(struct coverage) parts = {0};
    vec_each (figure, &test->subject.figures) {
        if (!text_starts(figure->name, prefix))
            continue;
        if (!as_one || !parts.count)
            vec_push(&parts, (struct coverage){0});
        vec_last(&parts)->own += figure->value;
        vec_last(&parts)->seen += observe_time(&test->observation, figure->name, figure->tid);
    }
    struct judgement judgement = judge_coverage(
        parts.items, parts.count, event_counts_time(&observed_event(&test->observation)->attr),
        &test->conditions);
    vec_deinit(&parts);
    return judgement;
}

static struct judgement check_sampled_time(const struct self_test *test)
{
    return check_coverage(test, "share_", true);
}

static struct judgement check_threads(const struct self_test *test)
{
    return check_coverage(test, "thread_leaf", false);
}

static struct judgement check_cores(const struct self_test *test)
{
    return check_coverage(test, "on_cores_", false);
}

static struct judgement check_wait(const struct self_test *test, const char *name,
                                   enum wait_kind kind)
{
    return judge_wait(own_bounds(test, name), observe_wait(&test->observation, name, kind),
                      &test->conditions);
}

static struct judgement check_sleep(const struct self_test *test)
{
    return check_wait(test, "known_sleep", WAIT_SLEEP);
}

static struct judgement check_lock(const struct self_test *test)
{
    return check_wait(test, "known_lock_wait", WAIT_MUTEX);
}

/* The stack is `leaf`, `step` so many times, and then the names in `callers`. */
static struct judgement check_stacks(const struct self_test *test, const char *leaf,
                                     const char *step, size_t steps, const char *callers,
                                     bool takes_haste)
{
    string_vec expected = {0};
    vec_push(&expected, xstrdup(leaf));
    while (steps--)
        vec_push(&expected, xstrdup(step));
    text_split(&expected, callers, " ");
    struct stack_counts counts = observe_stacks(&test->observation, &expected);
    string_vec_deinit(&expected);
    return judge_stacks(counts, takes_haste, &test->conditions);
}

static struct judgement check_chain(const struct self_test *test)
{
    return check_stacks(test, "chain_leaf", "chain_inner", 1, "chain_outer make_stacks main",
                        false);
}

static struct judgement check_deep_stack(const struct self_test *test)
{
    return check_stacks(test, "deep_leaf", "deep_step", SUBJECT_DEPTH, "make_stacks main", false);
}

static struct judgement check_large_stack(const struct self_test *test)
{
    return check_stacks(test, "large_leaf", "large_step", SUBJECT_DEPTH, "make_stacks main", true);
}

static struct judgement check_thread_stacks(const struct self_test *test)
{
    return check_stacks(test, "thread_leaf", "thread_start", 1, "", false);
}

static u64 counted(const struct self_test *test, enum role role)
{
    const struct count_row *row = count_table_find(&test->counts, role);
    return row ? (u64)(row->value.mean / row->event->scale) : 0;
}

/*
 * A thread's clock also runs while the kernel stops and starts its counters at each switch. Under a
 * hypervisor that can be a quarter of this program's time, so only its loop is sure to be counted.
 */
static struct bounds counted_time(const struct self_test *test)
{
    return (struct bounds){subject_figure(&test->subject, "loop"),
                           subject_figure(&test->subject, "time")};
}

static struct judgement check_task_clock(const struct self_test *test)
{
    return judge_cpu_time(counted_time(test), counted(test, ROLE_CLOCK), &test->conditions);
}

static struct judgement check_faults(const struct self_test *test)
{
    return judge_events(own_bounds(test, "faults"), counted(test, ROLE_FAULTS));
}

static struct judgement check_switches(const struct self_test *test)
{
    return judge_events(own_bounds(test, "switches"), counted(test, ROLE_SWITCHES));
}

static struct judgement check_instructions(const struct self_test *test)
{
    const struct count_row *row = count_table_find(&test->counts, ROLE_INSTRUCTIONS);
    bool is_supported = false;
    vec_each (each, &test->counts.rows)
        is_supported |= each->role == ROLE_INSTRUCTIONS && !each->is_unsupported;
    if (!row)
        return judge_unmade(OUTCOME_SKIP, is_supported
                                              ? "the event never had a counter, and ferv said so"
                                              : "there are no hardware counters to use");
    return judge_instructions(subject_figure(&test->subject, "instructions"), counted_time(test),
                              counted(test, ROLE_INSTRUCTIONS), row->is_estimate);
}

enum manner {
    AS_STAT,
    AS_RUN,
    AS_RECORD,
};

#define MOST_CHECKS 4

/* One run of the subject. */
struct trial {
    const char *part;
    enum manner manner;
    bool is_for_hybrids;
    struct trial_check {
        const char *id, *title;
        struct judgement (*make)(const struct self_test *test);
    } checks[MOST_CHECKS];
};

static const struct trial trials[] = {
    {"counts",
     AS_STAT,
     false,
     {{"task_clock", "stat: task-clock", check_task_clock},
      {"page_faults", "stat: page faults", check_faults},
      {"context_switches", "stat: context switches", check_switches},
      {"instructions", "stat: instructions of a known loop", check_instructions}}},
    {"run",
     AS_RUN,
     false,
     {{"sampled_time", "run: all of the work is sampled", check_sampled_time},
      {"shares", "run: the shares of three functions", check_shares},
      {"sleep", "run: a sleep, under its function", check_sleep},
      {"lock_wait", "run: a wait for a mutex, under its function", check_lock}}},
    {"cores", AS_RUN, true, {{"cores", "run: work on each kind of core", check_cores}}},
    {"stacks",
     AS_RECORD,
     false,
     {{"chain", "record -g: a chain of callers", check_chain},
      {"deep_stack", "record -g: a deep recursion", check_deep_stack},
      {"large_stack", "record -g: a stack larger than the kernel's copy", check_large_stack}}},
    {"threads",
     AS_RECORD,
     false,
     {{"threads", "record -g: each of many threads at once", check_threads},
      {"thread_stacks", "record -g: their stacks", check_thread_stacks}}},
};

/* With a `reason`, none of the checks can be made, and all have `outcome`. */
static void add_checks(struct self_test *test, const struct trial *trial, enum outcome outcome,
                       const char *reason)
{
    array_each (check, trial->checks)
        if (check->id)
            vec_push(
                &test->results->checks,
                (struct self_check){check->id, check->title,
                                    reason ? judge_unmade(outcome, reason) : check->make(test)});
}

static struct error *hear_subject(struct self_test *test, int exit_code, u64 stolen_before)
{
    test->was_interrupted |= exit_code == SIGNAL_EXIT + SIGINT ||
                             exit_code == SIGNAL_EXIT + SIGTERM ||
                             exit_code == SIGNAL_EXIT + SIGHUP;
    test->conditions = (struct conditions){.stolen_time = machine_stolen_time() - stolen_before};
    subject_read_figures(&test->subject);
    return exit_code || !test->subject.figures.count
               ? error_new("the program did not finish (status %d)", exit_code)
               : NULL;
}

struct counted_run {
    struct count_table *table;
    const struct evlist *events;
};

static void add_counts(void *context, const struct count_reading *reading)
{
    const struct counted_run *run = context;
    count_table_add(run->table, run->events, reading->total);
}

static struct error *try_counting(struct self_test *test, const struct trial *trial,
                                  char *const *command)
{
    struct count_request request = {.target.command = command, .sampler = test->sampler};
    struct count_sink sink = {add_counts, &(struct counted_run){&test->counts, &request.events}};
    struct count_result result = {0};
    u64 stolen = machine_stolen_time();
    struct error *error = count_prepare(&request, &test->console.diag);
    error = error ? error : count_run(&request, &test->console.diag, &sink, &result);
    error = error ? error : hear_subject(test, result.exit_code, stolen);
    if (!error)
        add_checks(test, trial, OUTCOME_PASS, NULL);
    count_table_deinit(&test->counts);
    count_request_deinit(&request);
    return error;
}

static void note_sampling(struct self_test *test, const struct record_request *request)
{
    struct self_test_results *results = test->results;
    buffer names = {0};
    if (text_equal(vec_last(&results->facts)->key, "sampler"))
        return;
    vec_each (event, &request->events.events)
        if (event->attr.freq)
            buffer_printf(&names, "%s%s at %" PRIu64 " Hz", names.count ? ", " : "", event->name,
                          (u64)event->attr.sample_freq);
    vec_push(&results->facts, (struct self_fact){"event", buffer_as_text(&names)});
    vec_push(&results->facts,
             (struct self_fact){"sampler",
                                xstrdup(request->sampler == SAMPLER_PTRACE ? "ptrace" : "perf")});
}

static void judge_profile(struct self_test *test, const struct trial *trial,
                          struct reading *reading)
{
    const struct tally *tally = &reading->replay.tally;
    reading->console.held = &test->results->warnings;
    reading->profile.keeps_stacks = reading->profile.keeps_order = true;
    replay_keep_history(&reading->replay, &reading->profile);
    reading_load(reading, &(struct sample_filter){0});
    test->conditions.gave_up_samples =
        percent_of(tally_lost(tally), tally->samples) >= NOTABLE_PERCENT ||
        percent_of(tally->throttled_time, tally->last_time - tally->first_time) >= NOTABLE_PERCENT;
    test->conditions.gave_up_stacks =
        percent_of(tally->walks[WALK_CUT_BACKLOG], tally->samples) >= NOTABLE_PERCENT;
    observation_init(&test->observation, &reading->replay.recording, &reading->profile,
                     &reading->symbolizer, &reading->caveats);
    add_checks(test, trial, OUTCOME_PASS, NULL);
    observation_deinit(&test->observation);
    console_warn_all(&test->console, &reading->caveats);
}

static struct error *try_sampling(struct self_test *test, const struct trial *trial,
                                  char *const *command)
{
    struct record_request request = {
        .target.command = command,
        .sampling = {.stacks = STACKS_UNWOUND, .with_waits = trial->manner == AS_RUN},
        .sampler = test->sampler,
        .output = test->recording,
        .is_read_back = true,
        .with_counts = trial->manner == AS_RUN,
        .command_line = command};
    struct reading_settings settings = READING_DEFAULTS;
    struct reading reading;
    int exit_code = 0;
    u64 stolen = machine_stolen_time();
    u64 queued = machine_queued_time();
    unlink(test->recording); /* else it would be kept as the old one */
    struct error *error = recording_make(&request, &test->console, &exit_code);
    if (!error) {
        note_sampling(test, &request);
        error = hear_subject(test, exit_code, stolen);
        /* With no sight of the kernel, the stack of a wait is read from /proc while it lasts. */
        test->conditions.looks_for_samples = request.sampler == SAMPLER_PTRACE;
        if (test->conditions.looks_for_samples ||
            request.events.events.items[0].attr.exclude_kernel)
            test->conditions.late_time = machine_queued_time() - queued;
    }
    record_request_deinit(&request);
    TRY(error);
    settings.input = (struct replay_options){.path = test->recording, .force = true};
    if (!(error = reading_open(&reading, &settings)))
        judge_profile(test, trial, &reading);
    return reading_close(&reading, error);
}

static void run_trial(struct self_test *test, const struct trial *trial, size_t kinds_of_core)
{
    if (trial->is_for_hybrids && test->cores.count < 2) {
        add_checks(test, trial, OUTCOME_SKIP,
                   kinds_of_core < 2 ? "this machine shows no second kind of core"
                                     : "ferv may run on only one kind of core");
        return;
    }
    size_t before = test->results->checks.count;
    char *const *command = subject_command(&test->subject, trial->part, &test->cores);
    struct error *error = trial->manner == AS_STAT ? try_counting(test, trial, command)
                                                   : try_sampling(test, trial, command);
    if (!error)
        return;
    while (test->results->checks.count > before)
        judgement_deinit(&test->results->checks.items[--test->results->checks.count].judgement);
    AUTO_FREE char *reason = xasprintf("%s%s%s", error->message, error->remedy ? ". " : "",
                                       error->remedy ? error->remedy : "");
    add_checks(test, trial, OUTCOME_FAIL, reason);
    error_destroy(error);
}

static bool is_interrupted(const struct self_test *test, const sigset_t *endings)
{
    sigset_t pending;
    sigpending(&pending);
    sigandset(&pending, &pending, endings);
    return test->was_interrupted || !sigisemptyset(&pending);
}

static struct error *run_trials(struct self_test *test, const sigset_t *endings)
{
    AUTO_FREE char *folder = path_folder(test->recording);
    size_t kinds_of_core = machine_pick_cores(&test->cores);
    struct error *error = subject_unpack(&test->subject, folder);
    for (size_t i = 0; i < ARRAY_SIZE(trials) && !error; i++) {
        run_trial(test, &trials[i], kinds_of_core);
        error = is_interrupted(test, endings) ? error_new("the self-test was interrupted") : NULL;
    }
    subject_remove(&test->subject);
    vec_deinit(&test->cores);
    return error;
}

struct error *self_test_run(enum sampler_choice sampler, struct self_test_results *results)
{
    struct self_test test = {.sampler = sampler, .results = results};
    /* Between the trials these wait, so that the files are removed first. */
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t endings, before;
    struct sigaction action;
    sigemptyset(&endings);
    array_each (number, signals)
        if (sigaction(*number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&endings, *number);
    sigprocmask(SIG_BLOCK, &endings, &before);
    self_test_describe_machine(results);
    console_init(&test.console);
    test.console.held = &results->warnings;
    struct error *error = scratch_recording_create(&test.recording);
    if (!error) {
        error = run_trials(&test, &endings);
        scratch_recording_remove(test.recording);
    }
    free(test.recording);
    console_deinit(&test.console);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return error;
}

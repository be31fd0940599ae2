#include "capture/bpf/kernel_walker.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <sys/ioctl.h>

#include "base/printable.h"
#include "base/task.h"
#include "capture/ibs.h"
#include "runtime/interpreter/reading.h"

#define SAMPLES_TO_LOAD_FOR 32
/* All that a walk's record can stand for. */
#define WALKED_FIELDS                                                                              \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |                \
     PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |        \
     PERF_SAMPLE_STACK_USER)

static const struct walker_limits usual_limits = {65536, 4096}, agent_limits = {16384, 2048};

enum walker_stage {
    STAGE_WAITING,
    STAGE_LOADING,
    STAGE_WALKING,
    STAGE_REFUSED,
};

struct kernel_walker {
    const struct sampling *sampling;
    const struct diag *diag;
    struct source_sink sink;
    struct walker_unit unit;
    struct walker_limits limits;
    int gates[KERNEL_WALK_EVENTS]; /* -1 for an event that has none */
    enum walker_stage stage;
    struct task loading;
    atomic_bool is_loaded; /* or `refusal` is set */
    struct error *refusal;
    u32 wanted_languages, tried_languages; /* a bit for each */
    enum language reader;                  /* that is being loaded, if any */
    bool has_told_of_limit;
    u64 samples, walked, read;
};

/* A precise sample's stack is not its own, and a tracepoint takes another kind of program. */
static bool suits_walker(const struct perf_event_attr *attr)
{
    return event_copies_stack(attr) && !(attr->sample_type & ~(u64)WALKED_FIELDS) &&
           (attr->type == PERF_TYPE_SOFTWARE ||
            (event_is_hardware(attr) && !attr->precise_ip && !ibs_would_take(attr)));
}

static u32 choose_events(const struct evlist *events)
{
    u32 chosen = 0;
    for (u32 i = 0; i < MIN(events->events.count, KERNEL_WALK_EVENTS); i++)
        chosen |= (u32)suits_walker(&events->events.items[i].attr) << i;
    return chosen;
}

/* Takes `cause`. Returns an error if the user has insisted. */
static struct error *give_up(struct kernel_walker *walker, struct error *cause, bool is_news)
{
    const struct sampling *sampling = walker->sampling;
    struct error *error = NULL;
    walker->stage = STAGE_REFUSED;
    walker_unit_explain(&walker->unit, cause, walker->diag, sampling->is_verbose);
    if (sampling->unwind == UNWIND_KERNEL)
        error = error_remedy(error_new("cannot unwind in the kernel: %s", cause->message),
                             "Leave out --unwind kernel, and ferv walks copies of the stacks.");
    else if (is_news || sampling->is_verbose)
        diag_note(walker->diag, "copying stacks, as %s", cause->message);
    error_destroy(cause);
    return error;
}

struct error *kernel_walker_create(const struct source_setup *setup, struct kernel_walker **result)
{
    const struct sampling *sampling = setup->sampling;
    *result = NULL;
    if (sampling->unwind == UNWIND_COPY || sampling->stacks != STACKS_UNWOUND)
        return NULL;
    struct kernel_walker walker = {.sampling = sampling,
                                   .diag = setup->diag,
                                   .sink = setup->sink,
                                   .limits = sampling->is_agent ? agent_limits : usual_limits};
    u32 events = sampling->user_registers ? 0 : choose_events(setup->events);
    const char *obstacle =
        events ? bpf_unit_obstacle() : "the kernel's walker cannot serve these events";
    struct error *error = obstacle ? error_new("%s", obstacle)
                                   : walker_unit_load_gates(&walker.unit, setup->arch, events);
    if (error) {
        error = give_up(&walker, error, !obstacle);
        walker_unit_close(&walker.unit);
        return error;
    }
    for (u32 event = 0; event < KERNEL_WALK_EVENTS; event++)
        walker.gates[event] = events & BIT(event) ? walker_unit_gate(&walker.unit, event) : -1;
    *result = xclone(&walker, sizeof(walker));
    return NULL;
}

void kernel_walker_destroy(struct kernel_walker *walker)
{
    if (!walker)
        return;
    task_finish(&walker->loading, NULL, NULL);
    if (walker->sampling->is_verbose && walker->stage != STAGE_REFUSED)
        diag_note(walker->diag, "the kernel walked %s of %s stacks",
                  printable_count(walker->walked).text, printable_count(walker->samples).text);
    if (walker->sampling->is_verbose && walker->tried_languages)
        diag_note(walker->diag, "the kernel read the interpreted frames of %s",
                  printable_count(walker->read).text);
    error_destroy(walker->refusal);
    walker_unit_close(&walker->unit);
    free(walker);
}

void kernel_walker_attach(struct kernel_walker *walker, u32 event, int fd)
{
    if (event < KERNEL_WALK_EVENTS && walker->gates[event] >= 0 &&
        ioctl(fd, PERF_EVENT_IOC_SET_BPF, walker->gates[event]) != 0) {
        diag_note(walker->diag, "copying an event's stacks, as it takes no BPF program: %s",
                  strerror(errno));
        walker->gates[event] = -1;
    }
}

struct perf_event_attr kernel_walker_output(const struct arch *arch, enum walk_output_kind kind,
                                            u32 copy_size)
{
    struct event event = {.attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_BPF_OUTPUT}};
    sampling_configure(&(struct sampling){.period = 1}, 0, &event);
    event.attr.sample_type |= PERF_SAMPLE_RAW;
    event.attr.disabled = 0;
    if (kind != OUTPUT_OF_MISSES) {
        event.attr.sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER;
        event.attr.sample_regs_user = arch->sample_mask;
        event.attr.exclude_callchain_user = 1;
    }
    if (kind == OUTPUT_OF_COPIES) {
        event.attr.sample_type |= PERF_SAMPLE_STACK_USER;
        event.attr.sample_stack_user = copy_size;
    }
    return event.attr;
}

void kernel_walker_add_output(struct kernel_walker *walker, const struct walk_output *output)
{
    walker_unit_add_output(&walker->unit, output);
}

static void tell_of_limit(struct kernel_walker *walker, const char *how)
{
    if (!walker->has_told_of_limit)
        diag_note(walker->diag, "copying some stacks, as the kernel's tables %s", how);
    walker->has_told_of_limit = true;
}

static void note_overflow(void *context)
{
    tell_of_limit(context, "are full");
}

static bool put(void *context, enum table_part part, const void *key, const void *value)
{
    struct kernel_walker *walker = context;
    int map = walker->unit.maps[part];
    if (!value) {
        bpf_map_delete_elem(map, key);
        return true;
    }
    if (part == PART_READERS)
        walker->wanted_languages |= 1U << ((const struct reader_setup *)value)->language;
    int cause = -bpf_map_update_elem(map, key, value, BPF_ANY);
    if (cause == E2BIG)
        note_overflow(walker);
    else if (cause)
        tell_of_limit(walker, "cannot have more memory");
    return !cause;
}

static void *load(void *argument)
{
    struct kernel_walker *walker = argument;
    walker->refusal = walker_unit_load_walker(&walker->unit, walker->limits);
    walker->is_loaded = true;
    return NULL;
}

struct error *kernel_walker_load(struct kernel_walker *walker)
{
    task_finish(&walker->loading, load, walker);
    if (walker->refusal)
        return give_up(walker, TAKE(walker->refusal), true);
    walker->stage = STAGE_WALKING;
    walker->sink.serve_kernel(
        walker->sink.records.context,
        &(struct table_store){put, note_overflow, walker, walker->limits.blocks});
    walker_unit_start(&walker->unit);
    return NULL;
}

void kernel_walker_count(struct kernel_walker *walker, const struct record *record)
{
    walker->samples += record->event < KERNEL_WALK_EVENTS && walker->gates[record->event] >= 0;
    walker->read += record->sample.read_stack != NULL;
    walker->walked += record->sample.kernel_walk != NULL;
}

static void *load_reader(void *argument)
{
    struct kernel_walker *walker = argument;
    walker->refusal = walker_unit_load_reader(&walker->unit, walker->reader);
    walker->is_loaded = true;
    return NULL;
}

static void finish_reader(struct kernel_walker *walker)
{
    task_finish(&walker->loading, load_reader, walker);
    if (walker->refusal) {
        bpf_unit_explain(&walker->unit.readers[walker->reader], walker->refusal, walker->diag,
                         walker->sampling->is_verbose);
        diag_note(walker->diag, "reading %s frames after each sample, as %s",
                  language_facts(walker->reader)->name, walker->refusal->message);
    }
    error_destroy(TAKE(walker->refusal));
    walker->reader = LANGUAGE_NONE;
}

static void load_readers(struct kernel_walker *walker)
{
    u32 missing = walker->wanted_languages & ~walker->tried_languages;
    if (walker->reader && walker->is_loaded)
        finish_reader(walker);
    if (walker->reader || !missing)
        return;
    walker->reader = (enum language)__builtin_ctz(missing);
    walker->tried_languages |= 1U << walker->reader;
    walker->is_loaded = false;
    walker->loading = (struct task){0};
    task_start(&walker->loading, load_reader, walker);
}

void kernel_walker_work(struct kernel_walker *walker)
{
    load_readers(walker);
    if (walker->stage == STAGE_WAITING &&
        (walker->sampling->is_agent || walker->samples >= SAMPLES_TO_LOAD_FOR)) {
        walker->stage = STAGE_LOADING;
        task_start(&walker->loading, load, walker);
    }
    if (walker->stage == STAGE_LOADING && walker->is_loaded)
        error_destroy(kernel_walker_load(walker));
}

struct error *kernel_walker_try(const struct arch *arch, const struct diag *log,
                                bool *walks_from_kernel)
{
    struct walker_unit unit;
    const char *obstacle = arch ? bpf_unit_obstacle() : "ferv cannot unwind this processor's code";
    if (obstacle)
        return error_new("%s", obstacle);
    struct error *error = walker_unit_load_gates(&unit, arch, 1);
    error = error ? error : walker_unit_load_walker(&unit, agent_limits);
    *walks_from_kernel = unit.settings.finds_user_registers;
    if (error)
        walker_unit_explain(&unit, error, log, log);
    walker_unit_close(&unit);
    return error;
}

#include "capture/probes/prober.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <poll.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/perf/ring_source.h"
#include "capture/probes/hits.h"
#include "capture/process/proc.h"

#define MOST_BREAKPOINTS 16
#define MOST_UPROBES 2048
#define MOST_SEPARATE_UPROBES 64
#define ATTACH_PASSES 4
#define COST_ROUNDS 8
#define COST_HITS 32
#define FEWEST_TO_SWEEP 256
#define LONGEST_TRAP MILLISECOND

static struct perf_event_attr attr_of(const struct prober *prober, u64 trigger)
{
    struct perf_event_attr attr = prober->attr;
    if (prober->method == PROBES_UPROBES) {
        attr.type = PERF_TYPE_TRACEPOINT;
        attr.config = trigger;
    } else {
        attr.type = PERF_TYPE_BREAKPOINT;
        attr.config = 0;
        attr.bp_type = HW_BREAKPOINT_X;
        attr.bp_addr = trigger;
        attr.bp_len = sizeof(long);
    }
    return attr;
}

static void *close_all(void *context)
{
    open_probes *probes = context;
    vec_each (probe, probes)
        close(probe->fd);
    probes->count = 0;
    return NULL;
}

static void finish_closing(struct prober *prober)
{
    task_finish(&prober->closer, close_all, &prober->closing);
    prober->closer = (struct task){0};
}

void prober_clear(struct prober *prober)
{
    finish_closing(prober);
    close_all(&prober->anchors);
    open_probes empty = prober->closing;
    prober->closing = prober->open;
    prober->open = empty;
    task_start(&prober->closer, close_all, &prober->closing);
}

#ifdef __aarch64__
#define STEPPED_INSTRUCTION "rev %0, %0"
#define EMULATED_INSTRUCTION "b . + 4"
#elif defined(__x86_64__)
#define STEPPED_INSTRUCTION "bswap %0"
#define EMULATED_INSTRUCTION "nop"
#else
#define STEPPED_INSTRUCTION "nop"
#define EMULATED_INSTRUCTION "nop"
#endif

/* Two instructions of ferv's own to try probes on. */
extern const char prober_stepped_spot[] __attribute__((visibility("hidden"))),
    prober_emulated_spot[] __attribute__((visibility("hidden")));

static void pass_stepped_spot(void)
{
    uintptr_t scratch = 0;
    __asm__ volatile(".globl prober_stepped_spot; prober_stepped_spot: " STEPPED_INSTRUCTION
                     : "+r"(scratch));
}

static void pass_emulated_spot(void)
{
    __asm__ volatile(".globl prober_emulated_spot; prober_emulated_spot: " EMULATED_INSTRUCTION);
}

static bool open_on_self(struct prober *prober, u64 trigger)
{
    struct perf_event_attr attr = attr_of(prober, trigger);
    int fd = event_open(&attr, 0, -1, -1, 0);
    if (fd >= 0)
        vec_push(&prober->open, (struct open_probe){fd, 0});
    return fd >= 0;
}

/* Anything else that runs meanwhile can only add to it. */
static u64 measure_hit(void (*volatile call)(void))
{
    u64 least = UINT64_MAX;
    for (int round = 0; round < COST_ROUNDS; round++) {
        u64 start = clock_now();
        for (int i = 0; i < COST_HITS; i++)
            call();
        u64 each = (clock_now() - start) / COST_HITS;
        least = MIN(least, each);
    }
    return least;
}

static struct uprobe_spot own_spot(int program, const char *address)
{
    struct uprobe_spot spot = {-1, 0};
    struct proc_maps maps;
    if (!proc_maps_open(&maps, getpid()))
        return spot;
    for (struct record_mmap map; proc_maps_next(&maps, &map);)
        if ((uintptr_t)address - map.start < map.size)
            spot = (struct uprobe_spot){program, (uintptr_t)address - map.start + map.offset};
    free(maps.text);
    return spot;
}

static bool try_uprobes(struct prober *prober)
{
    AUTO_CLOSE int program = open("/proc/self/exe", O_PATH | O_CLOEXEC);
    const struct uprobe_spot spots[] = {own_spot(program, prober_stepped_spot),
                                        own_spot(program, prober_emulated_spot)};
    u64_vec triggers = {0};
    struct error *error = uprobe_store_open(&prober->store, "uprobes");
    prober->method = PROBES_UPROBES;
    prober->slots = prober->store.joins ? MOST_UPROBES : MOST_SEPARATE_UPROBES;
    bool works = !error && !prober_define(prober, spots, ARRAY_SIZE(spots), &triggers);
    vec_each (trigger, &triggers)
        works = works && open_on_self(prober, *trigger);
    prober->hit_cost = measure_hit(pass_stepped_spot);
    prober->emulated_cost = measure_hit(pass_emulated_spot);
    error_destroy(error);
    vec_deinit(&triggers);
    return works;
}

/* An address means nothing in another program, and before Linux 5.13 keeps its slot there. */
static bool try_breakpoints(struct prober *prober)
{
    struct perf_event_attr trial = event_dummy();
    trial.remove_on_exec = 1;
    prober->attr.remove_on_exec = !event_probe(&trial);
    prober->method = PROBES_BREAKPOINTS;
    for (prober->slots = 0;
         prober->slots < MOST_BREAKPOINTS && open_on_self(prober, (uintptr_t)prober_stepped_spot);
         prober->slots++)
        prober->hit_cost = prober->slots ? prober->hit_cost : measure_hit(pass_stepped_spot);
    prober->emulated_cost = prober->hit_cost;
    return prober->slots;
}

struct error *prober_init(struct prober *prober, const struct arch *arch,
                          struct live_source *source)
{
    *prober = (struct prober){
        .attr = probe_hit_attr(arch), .source = source, .sweep_at = FEWEST_TO_SWEEP};
    cpus_list_online(&prober->cpus);
    bool works = try_uprobes(prober) || try_breakpoints(prober);
    prober->may_miss = prober->method == PROBES_UPROBES && !kernel_inherits_reads();
    prober_clear(prober);
    if (works)
        return NULL;
    return error_remedy(
        error_new("cannot time calls: uprobes are refused, and there are no hardware breakpoints"),
        "Use sudo, on a kernel with CONFIG_UPROBE_EVENTS. 'ferv run' finds slow turns without "
        "either.");
}

void prober_deinit(struct prober *prober)
{
    finish_closing(prober);
    close_all(&prober->open);
    close_all(&prober->anchors);
    vec_deinit(&prober->anchors);
    uprobe_store_close(&prober->store);
    vec_deinit(&prober->cpus);
    vec_deinit(&prober->open);
    vec_deinit(&prober->closing);
    vec_deinit(&prober->rounds);
    vec_deinit(&prober->last_hits);
}

int prober_define(struct prober *prober, const struct uprobe_spot *spots, size_t count,
                  u64_vec *triggers)
{
    size_t together = prober->store.joins ? count : 1;
    for (size_t i = 0; i < count; i += together) {
        u64 id;
        AUTO_FREE char *name = uprobe_store_define(&prober->store, spots + i, together, &id);
        if (!name)
            return errno;
        vec_push(triggers, id);
    }
    return 0;
}

/* An event hangs up once its thread and all that inherited it have ended. */
static bool has_ended(const struct open_probe *probe)
{
    struct pollfd state = {probe->fd, 0, 0};
    return poll(&state, 1, 0) > 0 && (state.revents & POLLHUP);
}

/* With a lease of 0, those that have ended. */
static void close_some(struct prober *prober, u64 lease)
{
    size_t kept = 0;
    vec_each (probe, &prober->open) {
        if (lease ? probe->lease == lease : has_ended(probe))
            close(probe->fd);
        else
            prober->open.items[kept++] = *probe;
    }
    prober->open.count = kept;
}

void prober_detach(struct prober *prober, u64 lease)
{
    close_some(prober, lease);
}

/*
 * The kernel swaps the events of a thread and its children at a switch, which can cost a process
 * its uprobes; see uprobes_sample_type(). It does not if the thread has one that they did not
 * inherit.
 */
static void keep_from_swaps(struct prober *prober, i32 tid)
{
    struct perf_event_attr attr = event_dummy();
    int fd = event_open(&attr, tid, -1, -1, 0);
    if (fd >= 0)
        vec_push(&prober->anchors, (struct open_probe){fd, 0});
}

static int attach_thread(struct prober *prober, const struct perf_event_attr *attr, i32 tid,
                         u64 lease)
{
    if (prober->may_miss && attr->inherit)
        keep_from_swaps(prober, tid);
    vec_each (cpu, &prober->cpus) {
        int fd = event_open(attr, tid, *cpu, -1, 0);
        if (fd < 0)
            return errno == ESRCH ? 0 : errno;
        vec_push(&prober->open, (struct open_probe){fd, lease});
        if (!ring_source_add_probe(prober->source, fd, *cpu, &prober->last_id))
            return errno;
    }
    return 0;
}

/* A thread that is found only by a later pass may have inherited all the breakpoints there are. */
static int attach_process(struct prober *prober, const struct perf_event_attr *attr, i32 pid,
                          u64 lease)
{
    TABLE(struct { i32 key; }) done = {0};
    i32_vec tids = {0};
    int cause = 0;
    for (size_t pass = 0, before = SIZE_MAX; pass < ATTACH_PASSES && before != done.count; pass++) {
        before = done.count;
        tids.count = 0;
        proc_list_threads(pid, &tids);
        for (size_t i = 0; i < tids.count && !cause; i++) {
            bool is_new;
            table_add(&done, tids.items[i], &is_new);
            cause = is_new ? attach_thread(prober, attr, tids.items[i], lease) : 0;
            cause = pass && cause == ENOSPC ? 0 : cause;
        }
    }
    table_deinit(&done);
    vec_deinit(&tids);
    return cause;
}

int prober_attach(struct prober *prober, u64 trigger, i32 pid, i32 tid, u64 lease)
{
    struct perf_event_attr attr = attr_of(prober, trigger);
    attr.inherit = !tid;
    if (prober->method == PROBES_BREAKPOINTS) /* their slots are needed */
        finish_closing(prober);
    if (prober->open.count > prober->sweep_at) {
        close_some(prober, 0);
        prober->sweep_at = 2 * prober->open.count + FEWEST_TO_SWEEP;
    }
    return tid ? attach_thread(prober, &attr, tid, lease)
               : attach_process(prober, &attr, pid, lease);
}

u64 prober_commit(struct prober *prober)
{
    u64 now = clock_now();
    if (!prober->rounds.count || vec_last(&prober->rounds)->last_id != prober->last_id)
        vec_push(&prober->rounds, (struct probe_round){prober->last_id, now});
    return now;
}

bool prober_admit(struct prober *prober, const struct record *hit)
{
    size_t round = vec_count_up_to(&prober->rounds, last_id, hit->id - 1);
    if (round == prober->rounds.count || hit->time < prober->rounds.items[round].since)
        return false;
    vec_extend_to(&prober->last_hits, (size_t)hit->cpu + 1);
    struct last_hit *last = &prober->last_hits.items[hit->cpu];
    if (last->tid == hit->tid && last->ip == hit->sample.ip && last->id != hit->id &&
        hit->time - last->time < LONGEST_TRAP)
        return false;
    *last = (struct last_hit){hit->id, hit->sample.ip, hit->time, hit->tid};
    return true;
}

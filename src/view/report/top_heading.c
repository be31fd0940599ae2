#include "view/report/top_heading.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/printable.h"
#include "event/hybrid/parts.h"

#define CLEAR_SCREEN "\033[H\033[2J"
#define RULE_WIDTH 79

struct top_totals top_totals_of(const struct monitor *monitor, u64 now)
{
    const struct tally *tally = &monitor->session.observer.tally;
    return (struct top_totals){now, monitor->counts, tally_lost(tally),
                               tally->given_up[GIVEN_UP_DROPPED]};
}

static void put_events(buffer *line, const struct monitor *monitor)
{
    const struct event *events = monitor->session.request->events.events.items;
    buffer_printf(line, "[%llu%s ", events->attr.sample_period, events->attr.freq ? "Hz" : "");
    for (size_t i = 0; i < monitor->session.observer.setup.event_count; i++) {
        if (!event_is_shown(&events[i]))
            continue;
        buffer_text(line, i ? "/" : "");
        printable_put(line, events[i].name);
    }
    buffer_u8(line, ']');
}

static void put_ids(buffer *line, const char *label, const i32_vec *ids)
{
    vec_each (id, ids)
        buffer_printf(line, "%s%d", id == ids->items ? label : ",", *id);
}

static void put_target(buffer *line, const struct monitor *monitor)
{
    const struct target *target = &monitor->watched;
    put_ids(line, "target_pid: ", &target->pids);
    if (!target->pids.count)
        put_ids(line, "target_tid: ", &target->tids);
    if (target->pids.count || target->tids.count)
        return;
    buffer_text(line, "all");
    put_ids(line, target->cpus.count > 1 ? ", CPUs: " : ", CPU: ", &target->cpus);
    if (!target->cpus.count)
        buffer_printf(line, ", %ld CPUs", sysconf(_SC_NPROCESSORS_ONLN));
}

void top_print_perfs_heading(struct out *out, const struct monitor *monitor,
                             const struct top_totals *last, const struct top_totals *now)
{
    u64 samples = now->counts.all - last->counts.all;
    buffer_printf(&out->text,
                  CLEAR_SCREEN "\n   PerfTop:%8" PRIu64 " irqs/sec  kernel:%4.1f%%  exact: %4.1f%%",
                  part_of(samples, SECOND, now->time - last->time),
                  percent_of(now->counts.in_kernel - last->counts.in_kernel, samples),
                  percent_of(now->counts.exact - last->counts.exact, samples));
    buffer_printf(&out->text, " lost: %" PRIu64 "/%" PRIu64 " drop: %" PRIu64 "/%" PRIu64 " ",
                  now->lost - last->lost, now->lost, now->dropped - last->dropped, now->dropped);
    put_events(&out->text, monitor);
    buffer_text(&out->text, ",  (");
    put_target(&out->text, monitor);
    out_line(out, ")");
    buffer_fill(&out->text, '-', RULE_WIDTH);
    buffer_text(&out->text, "\n");
    out_newline(out);
}

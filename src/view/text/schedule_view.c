#include "view/text/schedule_view.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/printable.h"
#include "view/sheet.h"

#define RULE_WIDTH 139

static double milliseconds(u64 ns)
{
    return (double)ns / (double)MILLISECOND;
}

static double mean_delay(const struct task_times *task)
{
    return task->delays ? (double)task->delay_total / (double)task->delays : NAN;
}

static int compare_tasks(const void *left, const void *right)
{
    const struct task_times *a = left, *b = right;
    double x = a->delays ? mean_delay(a) : -1, y = b->delays ? mean_delay(b) : -1;
    return x != y ? COMPARE(y, x) : COMPARE(b->run_time, a->run_time);
}

static void print_rule(struct out *out)
{
    buffer_u8(&out->text, ' ');
    buffer_fill(&out->text, '-', RULE_WIDTH);
    out_newline(out);
}

static void print_task(struct out *out, const struct task_times *task)
{
    AUTO_FREE char *name = xasprintf("%s:%d", task->name, task->key);
    buffer_text(&out->text, "  ");
    printable_put_padded(&out->text, name, -22);
    buffer_printf(&out->text, "|%11.3f ms |%9" PRIu64 " |", milliseconds(task->run_time),
                  task->switches);
    if (!task->delays)
        out_line(out, " %-16s| %-16s|", "unknown", "unknown");
    else
        out_line(out, " avg:%8.3f ms | max:%8.3f ms | max start: %12.6f s | max end: %12.6f s",
                 mean_delay(task) / (double)MILLISECOND, milliseconds(task->longest_delay),
                 ns_to_seconds(task->longest_delay_end - task->longest_delay),
                 ns_to_seconds(task->longest_delay_end));
}

static void add_task(struct sheet *sheet, const struct task_times *task)
{
    sheet_text(sheet, task->name);
    sheet_number(sheet, task->key);
    sheet_number(sheet, (double)task->run_time);
    sheet_number(sheet, (double)task->switches);
    sheet_number(sheet, mean_delay(task));
    sheet_number(sheet, task->delays ? (double)task->longest_delay : NAN);
}

void latency_print(struct out *out, struct json *json, struct schedule *schedule)
{
    static const struct sheet_column columns[] = {{NULL, "comm", SHEET_TEXT},
                                                  {NULL, "tid", SHEET_COUNT},
                                                  {NULL, "run_ns", SHEET_TIME},
                                                  {NULL, "switches", SHEET_COUNT},
                                                  {NULL, "mean_delay_ns", SHEET_TIME},
                                                  {NULL, "max_delay_ns", SHEET_TIME},
                                                  {0}};
    struct sheet sheet = {.columns = columns};
    struct task_times all = {0};
    vec_sort(&schedule->tasks, compare_tasks);
    if (!json) {
        print_rule(out);
        out_line(out, "  Task                  |   Runtime ms  | Switches | Avg delay ms    | Max "
                      "delay ms    | Max delay start           | Max delay end");
        print_rule(out);
    }
    vec_each (task, &schedule->tasks) {
        if (!task->key || !task->switches)
            continue;
        all.run_time += task->run_time;
        all.switches += task->switches;
        if (json)
            add_task(&sheet, task);
        else
            print_task(out, task);
    }
    sheet_finish(&sheet, out, json, "", "tasks");
    if (json)
        return;
    print_rule(out);
    out_line(out, "  TOTAL:                |%11.3f ms |%9" PRIu64 " |", milliseconds(all.run_time),
             all.switches);
}

void turns_print_heading(struct out *out)
{
    out_line(
        out,
        "           time    cpu  task name                       wait time  sch delay   run time\n"
        "                        [tid/pid]                          (msec)     (msec)     (msec)\n"
        "--------------- ------  ------------------------------  ---------  ---------  ---------");
}

static void put_task(buffer *line, const struct task_times *task, int width)
{
    AUTO_FREE char *name = !task->key ? xstrdup("<idle>")
                           : task->pid && task->pid != task->key
                               ? xasprintf("%s[%d/%d]", task->name, task->key, task->pid)
                               : xasprintf("%s[%d]", task->name, task->key);
    printable_put_padded(line, name, width);
}

static void print_turn_json(struct json *json, const struct turn *turn)
{
    const u64 times[] = {turn->wait, turn->delay, turn->run};
    static const char *const keys[] = {"wait_ns", "delay_ns", "run_ns"};
    const struct task_times *other = turn->woken ? turn->woken : turn->waker;
    json_open(json, NULL, '{');
    json_number(json, "time", ns_to_seconds(turn->time), 9);
    json_signed(json, "cpu", turn->cpu);
    json_string(json, "comm", turn->task->name);
    json_signed(json, "tid", turn->task->key);
    for (size_t i = 0; i < ARRAY_SIZE(times) && !turn->woken; i++) {
        if (times[i] == UINT64_MAX)
            json_string(json, keys[i], NULL);
        else
            json_integer(json, keys[i], times[i]);
    }
    if (other)
        json_signed(json, turn->woken ? "woke" : "woken_by", other->key);
    json_close(json, '}');
}

void turn_print(struct out *out, struct json *json, const struct turn *turn)
{
    const u64 times[] = {turn->wait, turn->delay, turn->run};
    if (json) {
        print_turn_json(json, turn);
        return;
    }
    buffer_printf(&out->text, "%8" PRIu64 ".%06" PRIu64 " [%04d]  ", turn->time / SECOND,
                  turn->time % SECOND / MICROSECOND, turn->cpu);
    put_task(&out->text, turn->task, -30);
    array_each (time, times) {
        if (turn->woken || *time == UINT64_MAX)
            buffer_printf(&out->text, "%11s", turn->woken ? "" : "-");
        else
            buffer_printf(&out->text, "%11.3f", milliseconds(*time));
    }
    if (turn->woken || turn->waker) {
        buffer_text(&out->text, turn->woken ? "  awakened: " : "  woken by ");
        put_task(&out->text, turn->woken ? turn->woken : turn->waker, 0);
    }
    out_newline(out);
}

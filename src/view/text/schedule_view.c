#include "view/text/schedule_view.h"

#include <stdio.h>

#include "view/fixed_table.h"

#define RULE_WIDTH 139

enum task_column {
    TASK_LABEL,
    TASK_COMM,
    TASK_TID,
    TASK_RUN,
    TASK_SWITCHES,
    TASK_MEAN_DELAY,
    TASK_MAX_DELAY,
    TASK_MAX_START,
    TASK_MAX_END,
    TASK_COLUMNS,
};

static const struct fixed_column task_columns[TASK_COLUMNS] = {
    [TASK_LABEL] = {FIXED_TEXT, .width = 22, .before = "  ", .after = "|",
                    .heading = {"  Task                  |"}},
    [TASK_COMM] = {FIXED_TEXT, "comm", .is_json_only = true},
    [TASK_TID] = {FIXED_INTEGER, "tid", .is_json_only = true},
    [TASK_RUN] = {FIXED_DURATION, "run_ns", .width = 11, .after = " ms |",
                  .heading = {"   Runtime ms  |"}},
    [TASK_SWITCHES] = {FIXED_INTEGER, "switches", .width = 9, .after = " |",
                       .heading = {" Switches |"}},
    [TASK_MEAN_DELAY] = {FIXED_MEAN_DURATION, "mean_delay_ns", .width = 8,
                         .before = " avg:", .after = " ms |", .if_unknown = " unknown         |",
                         .heading = {" Avg delay ms    |"}},
    [TASK_MAX_DELAY] = {FIXED_DURATION, "max_delay_ns", .width = 8,
                        .before = " max:", .after = " ms |", .if_unknown = " unknown         |",
                        .heading = {" Max delay ms    |"}},
    [TASK_MAX_START] = {FIXED_ROUNDED_TIME, .width = 12, .before = " max start: ", .after = " s |",
                        .heading = {" Max delay start           |"}},
    [TASK_MAX_END] = {FIXED_ROUNDED_TIME, .width = 12, .before = " max end: ", .after = " s",
                      .heading = {" Max delay end"}},
};

static const struct fixed_table task_table = {task_columns, TASK_COLUMNS, .heading_lines = 1};

enum turn_column {
    TURN_TIME,
    TURN_CPU,
    TURN_LABEL,
    TURN_COMM,
    TURN_TID,
    TURN_WAIT,
    TURN_DELAY,
    TURN_RUN,
    TURN_WOKEN_LABEL,
    TURN_WOKEN_TID,
    TURN_WAKER_LABEL,
    TURN_WAKER_TID,
    TURN_COLUMNS,
};

#define IN_MILLISECONDS .width = 11, .if_unknown = "          -", .if_absent = "           "

static const struct fixed_column turn_columns[TURN_COLUMNS] = {
    [TURN_TIME] = {FIXED_TIME, "time", .width = 15,
                   .heading = {"           time", "               ", "---------------"}},
    [TURN_CPU] = {FIXED_ZERO_PADDED, "cpu", .width = 4, .before = " [", .after = "]  ",
                  .heading = {"    cpu  ", "         ", " ------  "}},
    [TURN_LABEL] = {FIXED_TEXT, .width = 30,
                    .heading = {"task name                     ", "[tid/pid]                     ",
                                "------------------------------"}},
    [TURN_COMM] = {FIXED_TEXT, "comm", .is_json_only = true},
    [TURN_TID] = {FIXED_INTEGER, "tid", .is_json_only = true},
    [TURN_WAIT] = {FIXED_DURATION, "wait_ns", IN_MILLISECONDS,
                   .heading = {"  wait time", "     (msec)", "  ---------"}},
    [TURN_DELAY] = {FIXED_DURATION, "delay_ns", IN_MILLISECONDS,
                    .heading = {"  sch delay", "     (msec)", "  ---------"}},
    [TURN_RUN] = {FIXED_DURATION, "run_ns", IN_MILLISECONDS,
                  .heading = {"   run time", "     (msec)", "  ---------"}},
    [TURN_WOKEN_LABEL] = {FIXED_TEXT, .before = "  awakened: "},
    [TURN_WOKEN_TID] = {FIXED_INTEGER, "woke", .is_json_only = true},
    [TURN_WAKER_LABEL] = {FIXED_TEXT, .before = "  woken by "},
    [TURN_WAKER_TID] = {FIXED_INTEGER, "woken_by", .is_json_only = true},
};

static const struct fixed_table turn_table = {turn_columns, TURN_COLUMNS, .heading_lines = 3};

struct task_label {
    char text[TASK_NAME_SIZE + sizeof("[-2147483648/-2147483648]")];
};

static struct fixed_cell text_cell(const char *text)
{
    return (struct fixed_cell){FIXED_KNOWN, .text = text};
}

static struct fixed_cell integer_cell(i64 integer)
{
    return (struct fixed_cell){FIXED_KNOWN, .integer = integer};
}

static struct fixed_cell time_cell(u64 ns)
{
    return (struct fixed_cell){ns == UINT64_MAX ? FIXED_UNKNOWN : FIXED_KNOWN, .ns = ns};
}

/* Negative if no delay is known, which sorts last. */
static double mean_delay(const struct task_times *task)
{
    return task->delays ? (double)task->delay_total / (double)task->delays : -1;
}

static int compare_tasks(const void *left, const void *right)
{
    const struct task_times *a = left, *b = right;
    double x = mean_delay(a), y = mean_delay(b);
    return x != y ? COMPARE(y, x) : COMPARE(b->run_time, a->run_time);
}

static void print_rule(struct out *out)
{
    buffer_u8(&out->text, ' ');
    buffer_fill(&out->text, '-', RULE_WIDTH);
    out_newline(out);
}

static void print_task(struct out *out, struct json *json, const struct task_times *task)
{
    struct task_label label;
    snprintf(label.text, sizeof(label.text), "%s:%d", task->name, task->key);
    enum fixed_state delay = task->delays ? FIXED_KNOWN : FIXED_UNKNOWN;
    const struct fixed_cell cells[TASK_COLUMNS] = {
        [TASK_LABEL] = text_cell(label.text),
        [TASK_COMM] = text_cell(task->name),
        [TASK_TID] = integer_cell(task->key),
        [TASK_RUN] = time_cell(task->run_time),
        [TASK_SWITCHES] = integer_cell((i64)task->switches),
        [TASK_MEAN_DELAY] = {delay, .mean = mean_delay(task)},
        [TASK_MAX_DELAY] = {delay, .ns = task->longest_delay},
        [TASK_MAX_START] = {delay, .ns = task->longest_delay_end - task->longest_delay},
        [TASK_MAX_END] = {delay, .ns = task->longest_delay_end},
    };
    fixed_table_print_row(&task_table, out, json, cells);
}

static void print_total(struct out *out, u64 run_time, u64 switches)
{
    const struct fixed_cell cells[TASK_COLUMNS] = {
        [TASK_LABEL] = text_cell("TOTAL:"),
        [TASK_RUN] = time_cell(run_time),
        [TASK_SWITCHES] = integer_cell((i64)switches),
    };
    print_rule(out);
    fixed_table_print_row(&task_table, out, NULL, cells);
}

void latency_print(struct out *out, struct json *json, struct schedule *schedule)
{
    u64 run_time = 0, switches = 0;
    vec_sort(&schedule->tasks, compare_tasks);
    if (json) {
        json_open(json, "tasks", '[');
    } else {
        print_rule(out);
        fixed_table_print_heading(&task_table, out);
        print_rule(out);
    }
    vec_each (task, &schedule->tasks) {
        if (!task->key || !task->switches)
            continue;
        run_time += task->run_time;
        switches += task->switches;
        print_task(out, json, task);
    }
    if (json)
        json_close(json, ']');
    else
        print_total(out, run_time, switches);
}

void turns_print_heading(struct out *out)
{
    fixed_table_print_heading(&turn_table, out);
}

/* The cell points into `label`. */
static struct fixed_cell label_cell(struct task_label *label, const struct task_times *task)
{
    if (!task->key)
        return text_cell("<idle>");
    if (task->pid && task->pid != task->key)
        snprintf(label->text, sizeof(label->text), "%s[%d/%d]", task->name, task->key, task->pid);
    else
        snprintf(label->text, sizeof(label->text), "%s[%d]", task->name, task->key);
    return text_cell(label->text);
}

void turn_print(struct out *out, struct json *json, const struct turn *turn)
{
    const struct task_times *other = turn->woken ? turn->woken : turn->waker;
    struct task_label own_label, other_label;
    struct fixed_cell cells[TURN_COLUMNS] = {
        [TURN_TIME] = {FIXED_KNOWN, .ns = turn->time},
        [TURN_CPU] = integer_cell(turn->cpu),
        [TURN_COMM] = text_cell(turn->task->name),
        [TURN_TID] = integer_cell(turn->task->key),
    };
    if (!turn->woken) {
        cells[TURN_WAIT] = time_cell(turn->wait);
        cells[TURN_DELAY] = time_cell(turn->delay);
        cells[TURN_RUN] = time_cell(turn->run);
    }
    if (other)
        cells[turn->woken ? TURN_WOKEN_TID : TURN_WAKER_TID] = integer_cell(other->key);
    /* JSON has no labels, and making them would be much of its time. */
    if (!json)
        cells[TURN_LABEL] = label_cell(&own_label, turn->task);
    if (!json && other)
        cells[turn->woken ? TURN_WOKEN_LABEL : TURN_WAKER_LABEL] = label_cell(&other_label, other);
    fixed_table_print_row(&turn_table, out, json, cells);
}

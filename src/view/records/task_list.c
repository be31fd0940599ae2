#include "view/records/task_list.h"

#include <inttypes.h>

#include "base/printable.h"
#include "view/records/record_text.h"

#define IDS_WIDTH 30
#define DEEPEST_INDENT 200

void task_list_deinit(struct task_list *list)
{
    vec_deinit(&list->tasks);
    vec_deinit(&list->maps);
    table_deinit(&list->ids);
    strpool_deinit(&list->paths);
}

static struct listed_task *task_at(const struct task_list *list, u32 number)
{
    return &list->tasks.items[number - 1];
}

static u32 add_task(struct task_list *list, i32 pid, i32 tid, bool starts_process)
{
    u32 number = (u32)list->tasks.count + 1, *leader = &table_get(&list->ids, pid)->leader;
    if (!*leader || starts_process)
        *leader = number;
    vec_push(&list->tasks,
             (struct listed_task){.pid = pid, .tid = tid, .parent_tid = -1, .leader = *leader});
    return table_get(&list->ids, tid)->thread = number;
}

static u32 find_task(struct task_list *list, struct machine *machine, i32 pid, i32 tid)
{
    u32 number = table_get(&list->ids, tid)->thread;
    if (!number || task_at(list, number)->pid != pid)
        number = add_task(list, pid, tid, false);
    task_at(list, number)->comm = machine_thread(machine, pid, tid)->comm;
    return number;
}

static u32 *latest_map_of(const struct task_list *list, u32 task)
{
    return &task_at(list, task_at(list, task)->leader)->latest_map;
}

static void add_fork(struct task_list *list, struct machine *machine, const struct record *record)
{
    const struct record_task *from = &record->task;
    u32 parent = from->parent_tid == record->tid
                     ? 0
                     : find_task(list, machine, from->parent_pid, from->parent_tid);
    u32 child = add_task(list, record->pid, record->tid, record->pid == record->tid);
    task_at(list, child)->parent = parent;
    task_at(list, child)->parent_tid = parent ? from->parent_tid : -1;
    if (parent && record->pid == record->tid && !(record->misc & PERF_RECORD_MISC_FORK_EXEC))
        *latest_map_of(list, child) = *latest_map_of(list, parent);
}

void task_list_add(struct task_list *list, struct machine *machine, const struct record *record)
{
    bool is_map = record_is_mmap(record) && record_cpu_mode(record) != PERF_RECORD_MISC_KERNEL;
    if (!list->tasks.count)
        find_task(list, machine, 0, 0);
    if (record->type == PERF_RECORD_FORK)
        add_fork(list, machine, record);
    else if (!is_map && record->type != PERF_RECORD_COMM)
        return;
    u32 *latest = latest_map_of(list, find_task(list, machine, record->pid, record->tid));
    if (record_is_exec(record))
        *latest = 0;
    if (!is_map)
        return;
    vec_push(&list->maps, (struct listed_map){record->mmap, *latest});
    vec_last(&list->maps)->mmap.path = strpool_add(&list->paths, record->mmap.path);
    *latest = (u32)list->maps.count;
}

/* A map's offset is its start plus its number, so that each piece of one that is cut tells whose it
 * is. */
static void lay_out(const struct task_list *list, u32 latest, struct module *any,
                    struct address_space *space)
{
    u32_vec numbers = {0};
    for (u32 number = latest; number; number = list->maps.items[number - 1].earlier)
        vec_push(&numbers, number);
    while (numbers.count) {
        u32 number = numbers.items[--numbers.count];
        const struct record_mmap *map = &list->maps.items[number - 1].mmap;
        u64 end = map->start + MIN(map->size, UINT64_MAX - map->start);
        address_space_map(space, (struct map){map->start, end, map->start + number, any, false});
    }
    vec_deinit(&numbers);
}

static void print_maps(struct out *out, const struct task_list *list, u32 task, size_t indent)
{
    struct module any = {0};
    struct address_space space = {0};
    lay_out(list, *latest_map_of(list, task), &any, &space);
    vec_each (piece, &space.maps) {
        const struct record_mmap *map = &list->maps.items[piece->offset - piece->start - 1].mmap;
        buffer_fill(&out->text, ' ', IDS_WIDTH + indent);
        buffer_printf(&out->text, "  %" PRIx64 "-%" PRIx64 " ", piece->start, piece->end);
        mmap_put_rights(&out->text, map);
        buffer_printf(&out->text, " %08" PRIx64 " %" PRIu64 " ",
                      map->offset + (piece->start - map->start), map->inode);
        printable_put(&out->text, map->path);
        out_newline(out);
    }
    address_space_deinit(&space);
}

/* Returns the first of those that have no parent. */
static u32 link_children(struct task_list *list)
{
    u32 first = 0;
    for (u32 number = (u32)list->tasks.count; number; number--) {
        struct listed_task *task = task_at(list, number);
        u32 *head = task->parent ? &task_at(list, task->parent)->first_child : &first;
        task->next_sister = *head;
        *head = number;
    }
    return first;
}

void task_list_print(struct out *out, struct task_list *list, bool with_maps)
{
    size_t depth = 0;
    out_line(out, "# %8s %8s %8s  comm", "pid", "tid", "ppid");
    for (u32 number = link_children(list); number && !out->failure;) {
        const struct listed_task *task = task_at(list, number);
        size_t indent = MIN(depth, DEEPEST_INDENT);
        buffer_printf(&out->text, "  %8d %8d %8d |%*s", task->pid, task->tid, task->parent_tid,
                      (int)indent, "");
        printable_put(&out->text, task->comm);
        out_newline(out);
        if (with_maps)
            print_maps(out, list, number, indent);
        depth += task->first_child != 0;
        if ((number = task->first_child))
            continue;
        for (; !task->next_sister && task->parent; depth--)
            task = task_at(list, task->parent);
        number = task->next_sister;
    }
}

/* Each thread of a recording under its parent, in the layout of `perf report --tasks`. */
#pragma once

#include "base/out.h"
#include "machine/machine.h"

/* Tasks and maps are known by their place plus one; 0 is none. */
struct listed_task {
    i32 pid, tid, parent_tid;
    const char *comm;
    u32 parent, first_child, next_sister;
    u32 leader;     /* the first that was met of its process */
    u32 latest_map; /* of a leader */
};

/* A child shares the maps that its parent had at the fork. */
struct listed_map {
    struct record_mmap mmap;
    u32 earlier;
};

/* The latest that have had this id. */
struct tasks_of_id {
    i32 key;
    u32 thread, leader;
};

/* A zeroed one is empty. */
struct task_list {
    VEC(struct listed_task) tasks;
    VEC(struct listed_map) maps;
    TABLE(struct tasks_of_id) ids;
    struct strpool paths;
};

void task_list_deinit(struct task_list *list);

/* After the machine has taken the record. The machine must outlive the list. */
void task_list_add(struct task_list *list, struct machine *machine, const struct record *record);
/* Once. The maps are those that each had last. */
void task_list_print(struct out *out, struct task_list *list, bool with_maps);

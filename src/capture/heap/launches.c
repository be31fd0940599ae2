#include "capture/heap/launches.h"

#include "base/clock.h"
#include "base/file.h"

#define LOADING_TIME SECOND

struct launch {
    u64 time; /* first, for sorting */
    char *name;
    i32 pid;
    enum heap_obstacle obstacle;
};

void launches_add(struct launches *launches, u64 ticket, const char *path, i32 pid,
                  enum heap_obstacle obstacle)
{
    struct launch launch = {clock_now(), xstrdup(path_base(path)), pid, obstacle};
    launches_remove(launches, ticket);
    idmap_set(&launches->by_ticket, ticket, xclone(&launch, sizeof(launch)));
}

void launches_remove(struct launches *launches, u64 ticket)
{
    struct launch *launch = idmap_get(&launches->by_ticket, ticket);
    idmap_remove(&launches->by_ticket, ticket);
    if (launch)
        free(launch->name);
    free(launch);
}

bool launches_are_under_way(const struct launches *launches)
{
    size_t position = 0;
    for (const struct launch *launch; (launch = idmap_next(&launches->by_ticket, &position));)
        if (!launch->obstacle && clock_now() - launch->time < LOADING_TIME)
            return true;
    return false;
}

void launches_finish(struct launches *launches, struct omissions *omissions)
{
    VEC(struct launch) rest = {0};
    size_t position = 0;
    for (struct launch *launch; (launch = idmap_next(&launches->by_ticket, &position));
         free(launch))
        vec_push(&rest, *launch);
    idmap_deinit(&launches->by_ticket);
    vec_sort(&rest, compare_u64);
    vec_each (launch, &rest) {
        if (omissions)
            omissions_add(omissions, launch->obstacle ? launch->obstacle : OBSTACLE_SILENT,
                          launch->name, launch->pid, "");
        free(launch->name);
    }
    vec_deinit(&rest);
}

#include "capture/process/proc.h"

#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

/* Columns of /proc/PID/stat, counted from the one after the name. */
enum {
    STAT_STATE = 0,
    STAT_PARENT = 1,
    STAT_FLAGS = 6,
    STAT_MINOR_FAULTS = 7,
    STAT_CHILDREN_MINOR_FAULTS = 8,
    STAT_MAJOR_FAULTS = 9,
    STAT_CHILDREN_MAJOR_FAULTS = 10,
    STAT_USER = 11,
    STAT_KERNEL = 12,
    STAT_CHILDREN_USER = 13,
    STAT_CHILDREN_KERNEL = 14,
    STAT_THREADS = 17,
    STAT_START = 19,
    STAT_COLUMNS,
};

#define FLAG_EXITING 4 /* PF_EXITING */

static u64 status_number(const char *text, const char *key, int base)
{
    const char *value = text_field(text, key);
    return value ? strtoull(value, NULL, base) : 0;
}

/* The field has one number for each pid namespace, the innermost last. */
static i32 innermost_id(const char *text, const char *field, i32 id)
{
    char *at = (char *)text_field(text, field);
    for (; at && *at >= '0' && *at <= '9'; at += *at == '\t')
        id = (i32)strtol(at, &at, 10);
    return id;
}

bool proc_read_status(i32 id, struct proc_status *status)
{
    AUTO_FREE char *text =
        id ? file_read_text("/proc/%d/status", id) : file_read_text("/proc/self/status");
    if (!text)
        return false;
    *status = (struct proc_status){
        .pid = (i32)status_number(text, "Tgid", 10),
        .parent = (i32)status_number(text, "PPid", 10),
        .tracer = (i32)status_number(text, "TracerPid", 10),
        .uid = (u32)status_number(text, "Uid", 10),
        .capabilities = status_number(text, "CapEff", 16),
        .handled_signals = status_number(text, "SigCgt", 16),
        .switches = status_number(text, "voluntary_ctxt_switches", 10) +
                    status_number(text, "nonvoluntary_ctxt_switches", 10),
        .has_seccomp_filter = status_number(text, "Seccomp", 10) == 2,
    };
    const char *ids = text_field(text, "Uid");
    for (int column = 0; ids && column < 4; column++)
        status->file_uid = (u32)strtoul(ids, (char **)&ids, 10);
    status->inner_pid = innermost_id(text, "NStgid", status->pid);
    status->inner_tid = innermost_id(text, "NSpid", id);
    return true;
}

bool proc_is_foreign(void)
{
    struct proc_status self;
    return proc_read_status(0, &self) ? self.pid != getpid() : access("/proc/1", F_OK) == 0;
}

bool proc_read_times(i32 id, bool is_thread, struct proc_times *times)
{
    AUTO_FREE char *text = is_thread ? file_read_text("/proc/%d/task/%d/stat", id, id)
                                     : file_read_text("/proc/%d/stat", id);
    const char *at = text ? strrchr(text, ')') : NULL;
    const char *name = text ? strchr(text, '(') : NULL, *name_end = at;
    if (!name || !at || at < name || !at[1])
        return false;
    char state = at[2];
    u64 columns[STAT_COLUMNS] = {0}, tick = SECOND / (u64)sysconf(_SC_CLK_TCK);
    for (size_t i = 0; i < STAT_COLUMNS && (at = strchr(at + 1, ' ')); i++)
        columns[i] = strtoull(at, NULL, 10);
    struct proc_usage usage = {{columns[STAT_USER] * tick, columns[STAT_KERNEL] * tick,
                                columns[STAT_MINOR_FAULTS], columns[STAT_MAJOR_FAULTS]}};
    struct proc_usage of_children = {0};
    if (!is_thread)
        of_children = (struct proc_usage){
            {columns[STAT_CHILDREN_USER] * tick, columns[STAT_CHILDREN_KERNEL] * tick,
             columns[STAT_CHILDREN_MINOR_FAULTS], columns[STAT_CHILDREN_MAJOR_FAULTS]}};
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        usage.of[i] += of_children.of[i];
    *times = (struct proc_times){
        .user = usage.of[FIGURE_USER_TIME],
        .kernel = usage.of[FIGURE_KERNEL_TIME],
        .usage = usage,
        .of_children = of_children,
        .parent = (i32)columns[STAT_PARENT],
        .start = columns[STAT_START] * tick,
        .is_runnable = state == 'R',
        .has_ended = (state == 'Z' || state == 'X') && (is_thread || columns[STAT_THREADS] <= 1),
        .is_exiting = columns[STAT_FLAGS] & FLAG_EXITING,
    };
    memcpy(times->comm, name + 1, MIN((size_t)(name_end - name - 1), sizeof(times->comm) - 1));
    return true;
}

bool proc_read_schedule(i32 tid, struct proc_schedule *schedule)
{
    AUTO_FREE char *text = file_read_text("/proc/%d/schedstat", tid);
    struct proc_times times = {0};
    char *at = text;
    *schedule = (struct proc_schedule){0};
    if (text) {
        schedule->ran = strtoull(at, &at, 10);
        schedule->was_ready = strtoull(at, &at, 10);
        schedule->turns = strtoull(at, &at, 10);
    }
    if (schedule->turns)
        return true;
    bool exists = proc_read_times(tid, true, &times);
    schedule->ran = times.user + times.kernel;
    return exists;
}

static bool list_numbers(const char *folder, i32_vec *numbers)
{
    string_vec names = {0};
    bool exists = file_list(&names, "%s", folder);
    u64 number;
    vec_each (name, &names)
        if (text_to_u64(*name, &number))
            vec_push(numbers, (i32)number);
    string_vec_deinit(&names);
    return exists;
}

bool proc_list_threads(i32 pid, i32_vec *tids)
{
    AUTO_FREE char *folder = xasprintf("/proc/%d/task", pid);
    return list_numbers(folder, tids);
}

i32 proc_live_thread(i32 pid)
{
    struct proc_times times;
    i32_vec tids = {0};
    if (proc_read_times(pid, true, &times) && times.has_ended)
        proc_list_threads(pid, &tids);
    i32 found = pid;
    vec_each (tid, &tids)
        if (found == pid && proc_read_times(*tid, true, &times) && !times.has_ended)
            found = *tid;
    vec_deinit(&tids);
    return found;
}

void proc_list_processes(i32_vec *pids)
{
    list_numbers("/proc", pids);
}

static int compare_entries(const void *left, const void *right)
{
    return ((const struct proc_entry *)left)->pid - ((const struct proc_entry *)right)->pid;
}

void proc_list_living(proc_entry_list *processes)
{
    i32_vec pids = {0};
    proc_list_processes(&pids);
    vec_each (pid, &pids) {
        struct proc_entry process = {.pid = *pid};
        if (proc_read_times(*pid, false, &process.times) && !process.times.has_ended)
            vec_push(processes, process);
    }
    vec_sort(processes, compare_entries);
    vec_deinit(&pids);
}

char *proc_read_command_line(i32 pid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/cmdline", proc_live_thread(pid));
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    buffer line = {0};
    if (file >= 0)
        file_read_rest(file, &line);
    while (line.count && (!*vec_last(&line) || *vec_last(&line) == ' '))
        line.count--; /* a process that has rewritten its title pads it */
    vec_each (byte, &line)
        *byte = *byte ? *byte : ' ';
    return buffer_as_text(&line);
}

bool proc_maps_open(struct proc_maps *maps, i32 pid)
{
    maps->rest = maps->text = file_read_text("/proc/%d/maps", pid);
    return maps->text != NULL;
}

/* "start-end perms offset major:minor inode path" */
bool proc_maps_next(struct proc_maps *maps, struct record_mmap *map)
{
    char *at = text_next_line(&maps->rest);
    if (!at || strlen(at) < strlen("0-0 r-xp 0 0:0 0"))
        return false;
    *map = (struct record_mmap){.start = strtoull(at, &at, 16)};
    map->size = strtoull(at + 1, &at, 16) - map->start;
    map->protection = (at[1] == 'r' ? PROT_READ : 0) | (at[2] == 'w' ? PROT_WRITE : 0) |
                      (at[3] == 'x' ? PROT_EXEC : 0);
    map->flags = at[4] == 's' ? MAP_SHARED : MAP_PRIVATE;
    map->offset = strtoull(at + 5, &at, 16);
    map->major = (u32)strtoul(at, &at, 16);
    map->minor = (u32)strtoul(at + 1, &at, 16);
    map->inode = strtoull(at, &at, 10);
    at += strspn(at, " ");
    map->path = *at ? at : "//anon";
    return true;
}

u64 proc_read_auxiliary(i32 id, u64 type)
{
    u64 entries[64][2];
    AUTO_FREE char *path = xasprintf("/proc/%d/auxv", id);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, entries, sizeof(entries));
    for (ssize_t i = 0; i < size / (ssize_t)sizeof(*entries); i++)
        if (entries[i][0] == type)
            return entries[i][1];
    return 0;
}

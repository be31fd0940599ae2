#include "capture/process/jit_watch.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "binary/jit/jit_makers.h"
#include "capture/process/proc.h"

/* File dates come from a coarse clock, and /proc gives a process's start in ticks. */
#define DATE_SLACK (50 * MILLISECOND)

struct jit_watch *jit_watch_create(i32 pid, int root, u64 birth, const struct jit_watch *parent)
{
    struct proc_status status = {.inner_pid = pid,
                                 .uid = parent ? parent->uid : geteuid(),
                                 .file_uid = parent ? parent->file_uid : geteuid()};
    struct proc_times times;
    proc_read_status(pid, &status);
    struct jit_watch watch = {
        .files = JIT_FILES_NONE,
        .pid = pid,
        .root = root,
        .parent_has_files = parent && (parent->parent_has_files || parent->files.map >= 0 ||
                                       parent->files.dump >= 0),
        .uid = status.uid,
        .file_uid = status.file_uid,
        .earliest_date = proc_read_times(pid, false, &times)
                             ? clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME) + times.start
                             : clock_to_date(birth),
    };
    watch.files.map_path = xasprintf("/tmp/perf-%d.map", status.inner_pid);
    watch.files.timing.before = clock_readings_take();
    watch.files.forked_at = parent ? birth : 0;
    return xclone(&watch, sizeof(watch));
}

void jit_watch_destroy(struct jit_watch *watch)
{
    if (watch)
        jit_files_deinit(&watch->files);
    free(watch);
}

/* Only a file that the process could have written, or can read: a hard link may lead to any. */
static enum jit_file_state open_file(const struct jit_watch *watch, const char *path,
                                     u64 earliest_date, int *result)
{
    struct stat status;
    AUTO_CLOSE int fd = file_open_direct(watch->root, path);
    if (fd < 0 || fstat(fd, &status) != 0)
        return errno == ENOENT   ? JIT_FILE_ABSENT
               : errno == EACCES ? JIT_FILE_FORBIDDEN
                                 : JIT_FILE_IRREGULAR;
    if (timespec_to_ns(status.st_mtim) + DATE_SLACK < earliest_date)
        return JIT_FILE_STALE;
    if (status.st_uid != watch->uid && status.st_uid != watch->file_uid &&
        (status.st_uid || !(status.st_mode & S_IROTH)))
        return JIT_FILE_OF_ANOTHER_USER;
    *result = fd_take(&fd);
    return JIT_FILE_OPEN;
}

void jit_watch_add_dump(struct jit_watch *watch, const char *path)
{
    if (watch->files.dump >= 0)
        return;
    free(watch->files.dump_path);
    watch->files.dump_path = xstrdup(path);
    watch->dump_state = open_file(watch, path, 0, &watch->files.dump);
}

/* A file that is not there yet counts as empty. */
static void note_size(file_growth *growth, int fd, u64 now)
{
    struct file_identity identity = {0};
    if (fd >= 0)
        file_identity_read(fd, &identity);
    while (growth->count && vec_last(growth)->size >= identity.size)
        growth->count--;
    vec_push(growth, (struct map_growth){identity.size, now});
}

/* Its first thread may leave before the others. */
static bool has_ended(i32 pid)
{
    struct proc_times times;
    return !proc_read_times(proc_live_thread(pid), true, &times) || times.has_ended;
}

void jit_watch_look(struct jit_watch *watch, bool may_have_ended)
{
    struct jit_files *files = &watch->files;
    u64 now = clock_now();
    if (watch->has_ended && files->map < 0)
        return;
    watch->has_ended = watch->has_ended || (may_have_ended && has_ended(watch->pid));
    if (files->map < 0)
        watch->map_state = open_file(watch, files->map_path, watch->earliest_date, &files->map);
    /* A map that is first written as the process ends describes all of its life. */
    if (files->growth.count == 1 && !files->growth.items[0].size && files->map >= 0 &&
        lseek(files->map, 0, SEEK_END) > 0 && has_ended(watch->pid))
        files->growth.count = 0;
    note_size(&files->growth, files->map, now);
    note_size(&files->dump_growth, files->dump, now);
}

bool jit_watch_has_grown(struct jit_watch *watch)
{
    struct file_identity map = {0}, dump = {0};
    u64 before = watch->size;
    file_identity_read(watch->files.map, &map);
    file_identity_read(watch->files.dump, &dump);
    watch->size = map.size + dump.size;
    return watch->size != before;
}

static u64 time_of_date(u64 date)
{
    return date - MIN(date, clock_to_date(0));
}

static void bound_stamps(struct jit_watch *watch)
{
    struct jit_timing *timing = &watch->files.timing;
    struct file_identity dump = {0};
    file_identity_read(watch->files.dump, &dump);
    timing->after = clock_readings_take();
    timing->earliest = time_of_date(watch->earliest_date - DATE_SLACK);
    /* A clock's rate is measured now, and is a little off for the start of an old process. */
    timing->earliest -= MIN(timing->earliest, (clock_now() - timing->earliest) / 1000);
    timing->last_write = time_of_date(dump.mtime + DATE_SLACK);
    timing->latest = clock_now() + SECOND; /* it may be written to until it is read */
}

static char *explain(const struct jit_watch *watch, u32 makers)
{
    bool is_dump = watch->files.dump_path &&
                   (watch->dump_state == JIT_FILE_OPEN || watch->map_state != JIT_FILE_OPEN);
    const char *path = is_dump ? watch->files.dump_path : watch->files.map_path;
    switch (is_dump ? watch->dump_state : watch->map_state) {
    case JIT_FILE_OPEN:
        return xasprintf("%s has no entry for this code. %s", path, jit_advice(makers, true));
    case JIT_FILE_STALE:
        return xasprintf("%s is older than the process, and so is another's. %s", path,
                         jit_advice(makers, false));
    case JIT_FILE_OF_ANOTHER_USER:
        return xasprintf("%s belongs to another user than the process, and so is not trusted. "
                         "Remove it before the program starts.",
                         path);
    case JIT_FILE_FORBIDDEN:
        return xasprintf("the user who recorded could not read %s. Record as its owner.", path);
    case JIT_FILE_IRREGULAR:
        return xasprintf("%s could not be opened as a plain file. Links are not followed.", path);
    default:
        if (is_dump)
            return xasprintf("%s was deleted before ferv could open it. Have the program keep it.",
                             path);
        if (watch->parent_has_files)
            return xasprintf("the process was forked and wrote no %s, and its parent had not named "
                             "this code by then. Have each child write a map of its own.",
                             path);
        return xasprintf("the process wrote no perf map (%s) or jitdump. %s", path,
                         jit_advice(makers, false));
    }
}

void jit_watch_load(struct jit_watch *watch, struct module *module, struct strpool *strings,
                    const struct diag *diag)
{
    if (watch->files.map < 0 && watch->has_ended) { /* another program may have written it since */
        watch->has_ended = false;
        jit_watch_look(watch, true);
    }
    bound_stamps(watch);
    struct name_table *table = jit_names_load(&watch->files, diag);
    if (module->jit.read)
        table = jit_names_add_read(table, module->jit.read);
    module->jit.has_read_more = false;
    module->names = table ? &table->provider : NULL;
    if (!module->makers)
        module->makers = jit_makers_of_program(module->jit.program);
    AUTO_FREE char *problem =
        module->jit.covered && !table
            ? xasprintf("it was mapped over the code of %s and may be a copy of that, but the "
                        "process's memory could not be read to compare them. Let it run for "
                        "longer, or record as root.",
                        module->jit.covered->label)
        : module->jit.read && watch->files.map < 0 && watch->files.dump < 0
            ? xasprintf("it had gone before ferv could read it, or ferv does not read its kind. %s",
                        jit_advice(module->makers, false))
            : explain(watch, module->makers);
    module->problem = strpool_add(strings, problem);
}

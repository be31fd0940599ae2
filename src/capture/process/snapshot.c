#include "capture/process/snapshot.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/kernel/kallsyms.h"
#include "capture/process/moved_text.h"
#include "capture/process/proc.h"
#include "machine/module_set.h"

#define KERNEL_HALF BIT(63)

static void add_thread_names(struct record record, const struct record_sink *sink)
{
    i32_vec tids = {0};
    proc_list_threads(record.pid, &tids);
    record.type = PERF_RECORD_COMM;
    vec_each (tid, &tids) {
        AUTO_FREE char *name = file_read_text("/proc/%d/task/%d/comm", record.pid, *tid);
        record.tid = *tid;
        record.comm = name;
        if (name)
            record_sink_add(sink, &record);
    }
    vec_deinit(&tids);
}

/* The kernel gives paths as the process sees them, but /proc as its reader does. */
static const char *inside_root(const char *path, const char *root)
{
    size_t length = root && !text_equal(root, "/") ? strlen(root) : 0;
    return length && text_starts(path, root) && path[length] == '/' ? path + length : path;
}

bool snapshot_process(i32 pid, u64 time, bool with_data, const struct record_sink *sink)
{
    struct record record = {.pid = pid, .tid = pid, .time = time};
    add_thread_names(record, sink);
    struct proc_maps maps;
    i32 member = proc_live_thread(pid);
    if (!proc_maps_open(&maps, member))
        return errno != EACCES && errno != EPERM;
    AUTO_FREE char *link = xasprintf("/proc/%d/root", member);
    AUTO_FREE char *root = realpath(link, NULL);
    record.type = PERF_RECORD_MMAP2;
    VEC(struct record_mmap) all = {0};
    for (struct record_mmap map; proc_maps_next(&maps, &map);) {
        map.path = inside_root(map.path, root);
        vec_push(&all, map);
    }
    struct text_finder finder = {.tid = member};
    vec_each (map, &all) {
        record.mmap = *map;
        bool is_code = record.mmap.protection & PROT_EXEC;
        record.misc = PERF_RECORD_MISC_USER | (is_code ? 0 : PERF_RECORD_MISC_MMAP_DATA);
        if (moved_text_may_be(&record))
            text_finder_restore(&finder, &record.mmap, map > all.items ? map - 1 : NULL,
                                map < vec_last(&all) ? map + 1 : NULL);
        if (is_code || with_data)
            record_sink_add(sink, &record);
    }
    text_finder_deinit(&finder);
    vec_deinit(&all);
    free(maps.text);
    return true;
}

void snapshot_kernel(const struct record_sink *sink)
{
    /* The map takes in all kernel addresses, so that BPF programs loaded earlier get names too. */
    struct record record = {
        .type = PERF_RECORD_MMAP,
        .misc = PERF_RECORD_MISC_KERNEL,
        .pid = -1,
        .mmap = {KERNEL_HALF, KERNEL_HALF - 1, kernel_text_address(), .path = KERNEL_PATH "_stext"},
    };
    record_sink_add(sink, &record);
    kernel_modules modules = {0};
    kernel_modules_read(&modules);
    vec_each (module, &modules) {
        AUTO_FREE char *path = xasprintf("[%s]", module->name);
        record.mmap =
            (struct record_mmap){.start = module->start, .size = module->size, .path = path};
        record_sink_add(sink, &record);
    }
    vec_deinit(&modules);
}

#include "pipeline/interpreted/sources.h"

#include <limits.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/process/proc.h"
#include "pipeline/interpreted/class_sources.h"

#define LARGEST_SCRIPT (2 * MIB)
#define MOST_BYTES (32 * MIB)
#define FIRST_PAUSE SECOND
#define LONGEST_PAUSE (60 * SECOND)
#define START_SLACK (10 * MILLISECOND) /* /proc rounds a start down to a tick */
#define RELOAD_TIME (3 * SECOND)       /* opcache looks at its files every 2 s, by default */
#define MOST_FORKS 4

/* A program may give its code any file's name, and a recording may be handed on. */
static bool is_script(int fd)
{
    static const char *const endings[] = {
        ".py",  ".pyw", ".wsgi", ".php", ".phtml", ".rb",   ".rake", ".ru",    ".erb",    ".js",
        ".mjs", ".cjs", ".ts",   ".mts", ".cts",   ".java", ".kt",   ".scala", ".groovy", ".clj"};
    char link[32], path[PATH_MAX] = {0}, start[sizeof("<?php")] = {0};
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof(path) - 1) < 0)
        return false;
    array_each (ending, endings)
        if (text_ends(path, *ending))
            return true;
    file_read_at(fd, start, sizeof(start) - 1, 0);
    return text_starts(start, "#!") || text_equal(start, "<?php");
}

static int open_script(int root, i32 tid, const char *path)
{
    char link[32], folder[PATH_MAX] = {0};
    snprintf(link, sizeof(link), "/proc/%d/cwd", tid);
    if (*path == '<' || text_starts(path, "node:") ||
        (*path != '/' && readlink(link, folder, sizeof(folder) - 1) < 0))
        return -1;
    AUTO_FREE char *whole = xasprintf("%s/%s", folder, path);
    return file_open_confined(root, whole);
}

static int open_source(int root, i32 tid, const struct module *module)
{
    if (module->language != LANGUAGE_JAVA)
        return open_script(root, tid, module->path);
    AUTO_FREE char *line = proc_read_command_line(tid);
    string_vec places = {0};
    int fd = -1;
    class_sources_list(line, module->path, &places);
    for (size_t i = 0; i < places.count && fd < 0; i++)
        fd = open_script(root, tid, places.items[i]);
    string_vec_deinit(&places);
    return fd;
}

/* A forked worker runs what its parent had loaded. 0 if it is unknown. */
static u64 start_date(const struct process *process)
{
    struct proc_times own, parent;
    if (!proc_read_times(process->pid, false, &own))
        return process->birth ? clock_to_date(process->birth) : 0;
    u64 start = own.start;
    AUTO_FREE char *line = proc_read_command_line(process->pid);
    for (unsigned i = 0; line && i < MOST_FORKS && proc_read_times(own.parent, false, &parent);
         i++) {
        AUTO_FREE char *parents = proc_read_command_line(own.parent);
        if (!parents || !text_equal(line, parents))
            break;
        own = parent;
        start = own.start;
    }
    return clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME) + start + START_SLACK;
}

static bool runs_this_version(const struct process *process, u64 mtime)
{
    bool reloads = process->program && strstr(process->program->label, "-fpm");
    return (reloads && mtime + RELOAD_TIME < clock_read(CLOCK_REALTIME)) ||
           mtime <= start_date(process);
}

static void look(struct script_sources *sources, struct machine *machine, struct module *module,
                 const struct process *process, int fd)
{
    struct script_state *state = &sources->modules.items[module->id];
    struct file_identity now = {0};
    AUTO_BUFFER bytes = {0};
    if (!file_identity_read(fd, &now) || file_identity_unchanged(&state->identity, &now) ||
        !now.size || now.size > LARGEST_SCRIPT || sources->bytes + now.size > MOST_BYTES ||
        !is_script(fd) || !runs_this_version(process, now.mtime))
        return;
    bytes.count = file_read_at(fd, buffer_append(&bytes, now.size), now.size, 0);
    state->identity = now;
    sources->bytes += bytes.count;
    module->source.count = 0;
    module->source_hash = hash_bytes(bytes.items, bytes.count) | 1;
    text_lines_split(&module->source, &machine->modules.strings, &bytes);
}

void script_sources_note(struct script_sources *sources, struct machine *machine,
                         struct roots *roots, const struct record *record)
{
    if (!machine->functions.count)
        return;
    u64 now = clock_now();
    vec_each (frame, &record->sample.frames) {
        if (frame->kind != FRAME_INTERPRETED || !module_is_script(frame->module))
            continue;
        vec_extend_to(&sources->modules, (size_t)frame->module->id + 1);
        struct script_state *state = &sources->modules.items[frame->module->id];
        if (now < state->next_look)
            continue;
        state->pause = MIN(MAX(2 * state->pause, FIRST_PAUSE), LONGEST_PAUSE);
        state->next_look = now + state->pause;
        struct process *process = machine_thread(machine, record->pid, record->tid)->process;
        AUTO_CLOSE int fd =
            open_source(roots_find(roots, process, record->tid), record->tid, frame->module);
        if (fd >= 0)
            look(sources, machine, frame->module, process, fd);
    }
}

void script_sources_deinit(struct script_sources *sources)
{
    vec_deinit(&sources->modules);
}

#include "capture/process/target.h"

#include <errno.h>
#include <mntent.h>
#include <pwd.h>
#include <regex.h>
#include <sched.h>
#include <stdio.h>

#include "base/file.h"
#include "base/language.h"
#include "base/table.h"
#include "base/text.h"
#include "capture/permits.h"
#include "capture/process/proc.h"

#define MOST_NAMED 3 /* in a description or a warning */

void cpus_list_online(i32_vec *cpus)
{
    AUTO_FREE char *text = file_read_text("/sys/devices/system/cpu/online");
    if (text && text_to_ranges(text, cpus))
        return;
    cpus->count = 0;
    for (i32 cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++)
        vec_push(cpus, cpu);
}

/* "12 (nginx), 13 (nginx), 14 (nginx) and 5 more", with `kind` before each. */
static void put_tasks(buffer *text, const char *kind, const i32 *ids, size_t count, size_t most)
{
    for (size_t i = 0; i < MIN(count, most); i++) {
        AUTO_FREE char *name = file_read_text("/proc/%d/comm", ids[i]);
        buffer_printf(text, "%s%s%d (%s)", i ? ", " : "", kind, ids[i], name ? name : "?");
    }
    if (count > most)
        buffer_printf(text, " and %zu more", count - most);
}

/* " matching 'nginx' of user www-data" */
static void put_search(buffer *text, const struct target *target)
{
    if (target->pattern)
        buffer_printf(text, " matching '%s'", target->pattern);
    if (target->user)
        buffer_printf(text, " of user %s", target->user);
}

static void drop_ended(i32_vec *ids, bool are_threads, string_vec *ended)
{
    i32_vec given = *ids;
    ids->count = 0;
    vec_each (id, &given) {
        struct proc_status status;
        struct proc_times times;
        if (!proc_read_status(*id, &status) || !proc_read_times(*id, are_threads, &times) ||
            times.has_ended) {
            vec_push(ended,
                     xasprintf("there is no %s %d", are_threads ? "thread" : "process", *id));
            continue;
        }
        i32 checked = are_threads ? *id : status.pid;
        if (!i32_vec_contains(ids, checked))
            ids->items[ids->count++] = checked;
    }
}

static struct error *check_tasks(struct target *target)
{
    const char *finder = target->pids.count ? "pgrep NAME" : "ps -eLf";
    string_vec ended = {0};
    struct error *error = NULL;
    drop_ended(&target->pids, false, &ended);
    drop_ended(&target->tids, true, &ended);
    if (ended.count && !target_is_attached(target))
        error = error_remedy(error_new("%s%s", ended.items[0],
                                       ended.count > 1 ? ", nor any other of those given" : ""),
                             "It may have ended. Find its id with '%s'.", finder);
    vec_each (text, &ended)
        vec_push(&target->omissions, xasprintf("%s, so it is left out", *text));
    string_vec_deinit(&ended);
    return error;
}

/* All the processes at one moment, and what has been decided about each. */
struct census_entry {
    i32 key; /* its id */
    struct proc_times times;
    bool is_above_ferv; /* an ancestor, such as the shell or sudo */
    bool is_root;       /* given or searched for */
};

typedef TABLE(struct census_entry) census;

static void census_take(census *all)
{
    proc_entry_list living = {0};
    proc_list_living(&living);
    vec_each (process, &living)
        table_get(all, process->pid)->times = process->times;
    vec_deinit(&living);
    for (struct census_entry *above = table_find(all, getppid()); above && !above->is_above_ferv;
         above = table_find(all, above->times.parent))
        above->is_above_ferv = true;
}

/* Ids that were reused while the census was taken could make a circle of parents. */
static bool has_root_above(const census *all, const struct census_entry *process)
{
    for (size_t steps = all->count; steps && process; steps--) {
        process = table_find(all, process->times.parent);
        if (process && process->is_root)
            return true;
    }
    return false;
}

static bool is_refusal(int cause)
{
    return cause == EACCES || cause == EPERM;
}

/* The link is guarded as ptrace and perf events are, but only the latter heed CAP_PERFMON. */
static bool may_measure(i32 pid)
{
    i32 tid = proc_live_thread(pid);
    AUTO_FREE char *link = xasprintf("/proc/%d/exe", tid);
    char first;
    if (readlink(link, &first, 1) >= 0 || !is_refusal(errno))
        return true;
    struct perf_event_attr dummy = event_dummy();
    AUTO_CLOSE int trial = event_open(&dummy, tid, -1, -1, 0);
    return trial >= 0 || errno == ESRCH;
}

static void take_if_permitted(struct target *target, i32 pid, i32_vec *refused)
{
    i32_vec *list = may_measure(pid) ? &target->pids : refused;
    vec_push(list, pid);
}

static struct error *find_user(const char *name, u32 *uid)
{
    const struct passwd *account = getpwnam(name);
    u64 number = account ? account->pw_uid : 0;
    if (!account && (!text_to_u64(name, &number) || number >= UINT32_MAX))
        return error_remedy(error_usage("there is no user '%s'", name),
                            "Give -u a name that 'getent passwd' knows, or a number.");
    *uid = (u32)number;
    return NULL;
}

static struct error *compile_pattern(regex_t *regex, const char *pattern)
{
    char reason[128];
    int failure = regcomp(regex, pattern, REG_EXTENDED | REG_NOSUB);
    if (!failure)
        return NULL;
    regerror(failure, regex, reason, sizeof(reason));
    return error_remedy(error_usage("bad value '%s' for --process: %s", pattern, reason),
                        "It is an extended regular expression, as for 'grep -E'.");
}

/* The shell that started ferv has the pattern in its command line; so may its forks, and another
 * ferv. */
static bool matches(const struct census_entry *process, const regex_t *regex, const char *pattern)
{
    if (regexec(regex, process->times.comm, 0, NULL, 0) == 0)
        return true;
    if (process->is_above_ferv)
        return false;
    AUTO_FREE char *line = proc_read_command_line(process->key);
    const char *option = strstr(line, "--process");
    return *line && !(option && strstr(option, pattern)) && regexec(regex, line, 0, NULL, 0) == 0;
}

static bool is_of_user(i32 pid, u32 uid)
{
    struct proc_status status;
    return proc_read_status(pid, &status) && status.uid == uid;
}

static struct error *nothing_found(const struct target *target, bool was_refused)
{
    AUTO_BUFFER what = {0};
    struct permits permits = permits_read();
    buffer_text(&what, was_refused ? "measure any process" : "there is no process");
    put_search(&what, target);
    if (was_refused)
        return permits_refusal(&permits, PRIVILEGE_OTHER_USERS, buffer_as_text(&what));
    return error_remedy(error_new("%s", buffer_as_text(&what)),
                        "'ps -eo pid,ruser,comm,args' shows what there is to choose from.");
}

static struct error *search(struct target *target, census *all, i32_vec *refused)
{
    regex_t regex;
    u32 uid = 0;
    if (target->user)
        TRY(find_user(target->user, &uid));
    if (target->pattern)
        TRY(compile_pattern(&regex, target->pattern));
    vec_each (process, all) {
        process->is_root = process->key != getpid() &&
                           (!target->user || is_of_user(process->key, uid)) &&
                           (!target->pattern || matches(process, &regex, target->pattern));
        if (process->is_root)
            take_if_permitted(target, process->key, refused);
    }
    if (target->pattern)
        regfree(&regex);
    return target->pids.count ? NULL : nothing_found(target, refused->count);
}

/* "3 descendants are left out: 12 (nginx), ...", and then `advice`. */
static void note_omission(struct target *target, const i32_vec *pids, const char *one,
                          const char *many, const char *advice)
{
    buffer text = {0};
    if (!pids->count)
        return;
    buffer_printf(&text, "%zu %s left out: ", pids->count, pids->count == 1 ? one : many);
    put_tasks(&text, "", pids->items, pids->count, MOST_NAMED);
    buffer_printf(&text, ". %s", advice);
    vec_push(&target->omissions, buffer_as_text(&text));
}

static char *program_of(i32 pid)
{
    AUTO_FREE char *link = xasprintf("/proc/%d/exe", pid);
    return file_read_link(link);
}

static bool is_interpreters_worker(i32 pid, i32 parent)
{
    AUTO_FREE char *own = program_of(pid);
    AUTO_FREE char *parents = program_of(parent);
    return own && parents && text_equal(own, parents) && language_of_file(path_base(own));
}

static void settle_descendants(struct target *target, const census *all, i32_vec *refused)
{
    size_t roots = target->pids.count;
    i32_vec left_out = {0};
    vec_each (process, all) {
        if (process->is_root || process->key == getpid() || !has_root_above(all, process))
            continue;
        if (target->takes_tree ||
            (target->takes_workers && is_interpreters_worker(process->key, process->times.parent)))
            take_if_permitted(target, process->key, refused);
        else if (!process->is_above_ferv)
            vec_push(&left_out, process->key);
    }
    target->descendants = target->pids.count - roots;
    note_omission(target, &left_out, "descendant of the target is", "descendants of the target are",
                  "Add --tree to take those that are already running.");
    vec_deinit(&left_out);
}

static struct error *choose_processes(struct target *target)
{
    census all = {0};
    i32_vec refused = {0};
    census_take(&all);
    vec_each (process, &all)
        process->is_root = i32_vec_contains(&target->pids, process->key);
    struct error *error = target_is_search(target) ? search(target, &all, &refused) : NULL;
    if (!error)
        settle_descendants(target, &all, &refused);
    if (refused.count) {
        struct permits permits = permits_read();
        note_omission(target, &refused, "process is another user's or privileged, and is",
                      "processes are other users' or privileged, and are",
                      permits_remedy(&permits, PRIVILEGE_OTHER_USERS));
    }
    vec_deinit(&refused);
    table_deinit(&all);
    return error;
}

static struct error *check_cpus(const i32_vec *cpus)
{
    i32_vec online = {0};
    struct error *error = NULL;
    cpus_list_online(&online);
    vec_each (cpu, cpus)
        if (!error && online.count && !i32_vec_contains(&online, *cpu))
            error = error_remedy(error_usage("CPU %d does not exist or is offline", *cpu),
                                 "The highest that is online is %d.", *vec_last(&online));
    vec_deinit(&online);
    return error;
}

static struct error *check_options(const struct target *target)
{
    bool has_ids = target->pids.count || target->tids.count;
    bool is_wide = target->system_wide || target->cgroup;
    if (has_ids && is_wide)
        return error_remedy(error_usage("-p and -t cannot be combined with -a or -G"),
                            "Choose one target.");
    if (target_is_search(target) && (has_ids || is_wide))
        return error_remedy(
            error_usage("--process and -u cannot be combined with -p, -t, -a or -G"),
            "Choose one target.");
    if (target->takes_tree && target->tids.count && !target->pids.count)
        return error_remedy(
            error_usage("--tree takes the descendants of processes, not of threads"),
            "Use -p in place of -t.");
    return NULL;
}

struct error *target_check(struct target *target)
{
    TRY(check_options(target));
    if (proc_is_foreign())
        return error_remedy(
            error_new("/proc belongs to another pid namespace, and would show the wrong processes"),
            "Enter that namespace too (nsenter -p), or run ferv under 'unshare --mount-proc'.");
    TRY(check_tasks(target));
    if (target->pids.count || target_is_search(target))
        TRY(choose_processes(target));
    return check_cpus(&target->cpus);
}

bool target_insists_on(const struct target *target, i32 tid)
{
    struct proc_status status;
    if (target->takes_what_it_can || target_is_search(target))
        return false;
    if (!target->descendants || i32_vec_contains(&target->tids, tid))
        return true;
    i32_vec roots = {.items = target->pids.items, .count = target_count_roots(target)};
    return proc_read_status(tid, &status) && i32_vec_contains(&roots, status.pid);
}

void target_list_processes(const struct target *target, i32_vec *pids)
{
    struct proc_status status;
    vec_each (pid, &target->pids)
        vec_push(pids, *pid);
    vec_each (tid, &target->tids)
        if (proc_read_status(*tid, &status) && !i32_vec_contains(pids, status.pid))
            vec_push(pids, status.pid);
}

void target_put_descendants(buffer *text, const struct target *target)
{
    if (target->descendants)
        buffer_printf(text, " and %zu descendant%s", target->descendants,
                      target->descendants == 1 ? "" : "s");
}

char *target_describe(const struct target *target)
{
    if (target->takes_what_it_can)
        return xstrdup("your own processes");
    buffer text = {0};
    put_tasks(&text, "process ", target->pids.items, target_count_roots(target),
              target_is_search(target) ? 1 : MOST_NAMED);
    put_search(&text, target);
    target_put_descendants(&text, target);
    if (target->pids.count && target->tids.count)
        buffer_text(&text, ", ");
    put_tasks(&text, "thread ", target->tids.items, target->tids.count, MOST_NAMED);
    if (target->cgroup) {
        buffer_printf(&text, "cgroup %s", target->cgroup);
    } else if (target_is_cpu_wide(target)) {
        buffer_text(&text, target->cpus.count ? "CPU" : "the whole system");
        vec_each (cpu, &target->cpus)
            buffer_printf(&text, "%c%d", cpu == target->cpus.items ? ' ' : ',', *cpu);
    } else if (target_is_command(target)) {
        size_t count = 0;
        while (target->command[count])
            count++;
        text_quote_command(&text, target->command, count);
    }
    return buffer_as_text(&text);
}

/* A version 1 hierarchy that has the perf_event controller takes it from the unified one. */
static char *find_cgroup_mount(void)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    char *found = NULL;
    for (struct mntent *mount; mounts && (mount = getmntent(mounts));) {
        bool is_version_1 = text_equal(mount->mnt_type, "cgroup") && hasmntopt(mount, "perf_event");
        if (is_version_1 || (!found && text_equal(mount->mnt_type, "cgroup2"))) {
            free(found);
            found = xstrdup(mount->mnt_dir);
        }
    }
    if (mounts)
        endmntent(mounts);
    return found;
}

static char *cgroup_path(const char *mount, const char *name)
{
    return text_starts(name, mount) ? xstrdup(name)
                                    : xasprintf("%s/%s", mount, name + (*name == '/'));
}

bool cgroup_is_list(const char *text)
{
    AUTO_FREE char *mount = strchr(text, ',') ? find_cgroup_mount() : NULL;
    AUTO_FREE char *path = mount ? cgroup_path(mount, text) : NULL;
    return strchr(text, ',') && !(path && access(path, F_OK) == 0);
}

struct error *target_open_cgroup(const struct target *target, int *fd)
{
    if (cgroup_is_list(target->cgroup))
        return error_remedy(error_usage("-G %s names several cgroups", target->cgroup),
                            "Only stat takes several, with an event in -e for each.");
    AUTO_FREE char *mount = find_cgroup_mount();
    if (!mount)
        return error_remedy(
            error_new("no cgroup file system is mounted"),
            "Mount one with 'mount -t cgroup2 none /sys/fs/cgroup', or use -p PID.");
    AUTO_FREE char *path = cgroup_path(mount, target->cgroup);
    *fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*fd < 0)
        return error_remedy(error_new("cannot open the cgroup %s: %s", path, strerror(errno)),
                            "/proc/PID/cgroup names the cgroup that a process is in.");
    struct perf_event_attr dummy = event_dummy();
    AUTO_CLOSE int trial = event_open(&dummy, *fd, sched_getcpu(), -1, PERF_FLAG_PID_CGROUP);
    if (trial < 0 && errno == ENOENT)
        return error_remedy(error_new("the cgroup %s has no perf_event controller", path),
                            "It comes with the first controller that is written to the parent's "
                            "cgroup.subtree_control.");
    return NULL;
}

void target_deinit(struct target *target)
{
    vec_deinit(&target->pids);
    vec_deinit(&target->tids);
    vec_deinit(&target->cpus);
    string_vec_deinit(&target->cgroup_names);
    string_vec_deinit(&target->omissions);
}

#include "capture/process/family.h"

#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "capture/process/proc.h"

typedef VEC(struct family_member) process_list;

static void list_living(process_list *processes)
{
    proc_entry_list living = {0};
    if (!proc_is_foreign())
        proc_list_living(&living);
    vec_each (each, &living)
        vec_push(processes,
                 ((struct family_member){each->pid, each->times.parent, each->times.start, false}));
    vec_deinit(&living);
}

void family_adopt_orphans(struct family *family, i32 command)
{
    process_list processes = {0};
    if (family->adopts)
        return;
    list_living(&processes);
    bool is_only_child = processes.count;
    vec_each (process, &processes)
        is_only_child &= process->parent != getpid() || process->pid == command;
    family->adopts = is_only_child && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0;
    vec_deinit(&processes);
}

void family_deinit(struct family *family)
{
    if (family->adopts)
        prctl(PR_SET_CHILD_SUBREAPER, 0);
    vec_deinit(&family->members);
}

static const struct family_member *find_member(const struct family *family, i32 pid)
{
    vec_each (member, &family->members)
        if (member->pid == pid)
            return member;
    return NULL;
}

void family_look(struct family *family, i32 command)
{
    process_list processes = {0};
    struct family before = *family;
    *family = (struct family){.adopts = before.adopts};
    list_living(&processes);
    vec_each (process, &processes) {
        const struct family_member *known = find_member(&before, process->pid);
        if (known && known->start == process->start)
            process->was_told_to_end = known->was_told_to_end;
        else if (process->pid != command && !(family->adopts && process->parent == getpid()))
            continue;
        vec_push(&family->members, *process);
    }
    for (size_t i = 0; i < family->members.count; i++)
        vec_each (process, &processes)
            if (process->parent == family->members.items[i].pid &&
                !find_member(family, process->pid))
                vec_push(&family->members, *process);
    if (command && !processes.count) /* there is no /proc to go by */
        vec_push(&family->members, before.members.count ? *before.members.items
                                                        : (struct family_member){.pid = command});
    vec_deinit(&before.members);
    vec_deinit(&processes);
}

void family_tell_to_end(struct family *family, bool tells_all)
{
    vec_each (member, &family->members) {
        if (member->was_told_to_end || (!tells_all && find_member(family, member->parent)))
            continue;
        member->was_told_to_end = true;
        kill(member->pid, SIGTERM);
        kill(member->pid, SIGCONT); /* a stopped process cannot handle it */
    }
}

bool process_descends_from(i32 pid, i32 command)
{
    struct proc_status status;
    while (pid > 1 && pid != command && !proc_is_foreign() && proc_read_status(pid, &status))
        pid = status.parent;
    return pid == command;
}

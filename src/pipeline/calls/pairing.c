#include "pipeline/calls/pairing.h"

#include "base/hash.h"

#define MOST_TAIL_CALLS 10000 /* in one frame */

struct open_call {
    struct call call;
    u64 key, owner;
    u64 frame, return_address;
    u64 jumped_at, thrown_at;
    u64 inner_frame; /* of the last call that it was the outer of */
    u32 depth;       /* the calls that are outer to it */
    /* Of the same key: a goroutine has recursed, or a tail jump has led back to the function. */
    struct open_call *outer;
    struct open_call *older, *newer; /* of the same owner */
    struct function_traits traits;
    bool has_site_probe;
    bool may_enter_part;
    bool is_passed; /* its thread has since been seen further out */
};

void pairing_init(struct pairing *pairing, void (*add)(void *context, const struct call *call),
                  void *context)
{
    *pairing = (struct pairing){.add = add, .context = context};
}

static u64 goroutine_of(const struct call_event *event)
{
    return hash_mix(hash_mix(1, (u32)event->pid), event->goroutine) | BIT(63);
}

static u64 owner_of(const struct call_event *event)
{
    return event->traits.is_of_tasks ? goroutine_of(event) : (u32)event->tid;
}

static u64 key_of(const struct call_event *event)
{
    u64 place = event->traits.is_of_tasks ? hash_mix(goroutine_of(event), event->return_address)
                                          : hash_mix(hash_mix(0, (u32)event->pid), event->frame);
    return hash_mix(place, event->function);
}

static void set_or_remove(struct idmap *map, u64 key, struct open_call *call)
{
    if (call)
        idmap_set(map, key, call);
    else
        idmap_remove(map, key);
}

/* It is the innermost of its key. */
static void close_call(struct pairing *pairing, struct open_call *open, enum call_end how, u64 end)
{
    open->call.how = how;
    open->call.end = MAX(end, open->call.start);
    if (pairing->add)
        pairing->add(pairing->context, &open->call);
    set_or_remove(&pairing->open, open->key, open->outer);
    if (open->older)
        open->older->newer = open->newer;
    if (open->newer)
        open->newer->older = open->older;
    else
        set_or_remove(&pairing->newest, open->owner, open->older);
    free(open);
}

/* `time` is when it may still have been running, or 0 if it has surely been left. */
static void give_up(struct pairing *pairing, struct open_call *open, u64 time)
{
    if (open->jumped_at && !open->has_site_probe)
        close_call(pairing, open, CALL_JUMPED, open->jumped_at);
    else if (!open->traits.has_all_exits && !open->has_site_probe)
        close_call(pairing, open, CALL_UNSEEN, 0);
    else if (open->thrown_at)
        close_call(pairing, open, CALL_THROWN, open->thrown_at);
    else if (open->is_passed || !time)
        close_call(pairing, open, CALL_UNWOUND, 0);
    else
        close_call(pairing, open, CALL_OPEN, time);
}

/* A goroutine that is preempted just at a breakpoint hits it again. */
static bool goes_on(struct open_call *open, const struct call_event *event)
{
    bool is_part = event->role == PROBE_INNER_ENTRY && open->may_enter_part;
    open->may_enter_part &= !is_part;
    if (event->traits.is_of_tasks)
        return open->frame == event->frame && !open->thrown_at && !open->jumped_at;
    return is_part ||
           (event->traits.loops_to_entry && !open->thrown_at &&
            open->return_address == event->return_address && open->call.tid == event->tid);
}

/* Had it returned after its jump, the probe at its site would have said so. */
static bool is_outer_to(const struct open_call *open, const struct call_event *event)
{
    return !open->thrown_at &&
           (event->traits.is_of_tasks || (open->jumped_at && open->has_site_probe &&
                                          open->return_address == event->return_address));
}

static void enter(struct pairing *pairing, const struct call_event *event)
{
    u64 key = key_of(event), owner = owner_of(event);
    struct open_call *same = idmap_get(&pairing->open, key);
    if (same && goes_on(same, event))
        return;
    if (same && !event->traits.is_of_tasks && same->depth == MOST_TAIL_CALLS)
        close_call(pairing, same, CALL_UNSEEN, 0);
    while ((same = idmap_get(&pairing->open, key)) && !is_outer_to(same, event))
        give_up(pairing, same, 0);
    if (same)
        same->inner_frame = 0;
    struct open_call *open = xalloc(sizeof(*open));
    *open = (struct open_call){.call = {.start = event->time,
                                        .pid = event->pid,
                                        .tid = event->tid,
                                        .caller = event->caller,
                                        .function = event->function},
                               .key = key,
                               .owner = owner,
                               .frame = event->frame,
                               .return_address = event->return_address,
                               .depth = same ? same->depth + 1 : 0,
                               .outer = same,
                               .older = idmap_get(&pairing->newest, owner),
                               .traits = event->traits,
                               .has_site_probe = event->has_site_probe,
                               .may_enter_part = event->role == PROBE_ENTRY};
    if (open->older)
        open->older->newer = open;
    idmap_set(&pairing->open, key, open);
    idmap_set(&pairing->newest, owner, open);
}

/* A call that catches it returns as usual. Of several, the first is the least that a call took. */
static void note_throw(struct pairing *pairing, u64 owner, u64 time)
{
    for (struct open_call *open = idmap_get(&pairing->newest, owner); open && !open->thrown_at;
         open = open->older)
        open->thrown_at = open->is_passed ? 0 : time;
}

static void note_catch(struct pairing *pairing, const struct call_event *event)
{
    for (struct open_call *open = idmap_get(&pairing->newest, (u32)event->tid);
         open && open->frame <= event->frame; open = open->older)
        if (!open->thrown_at && !open->is_passed)
            open->thrown_at = event->time;
}

static void note_passing(struct pairing *pairing, const struct call_event *event)
{
    for (struct open_call *open = idmap_get(&pairing->newest, (u32)event->tid);
         open && !open->is_passed && open->frame < event->frame; open = open->older)
        open->is_passed = true;
}

/* Calls that a tail jump has joined end together. */
static void end_returned(struct pairing *pairing, struct open_call *open,
                         const struct call_event *event)
{
    struct open_call *outer = open->outer;
    close_call(pairing, open, CALL_RETURNED, event->time);
    if (outer && event->traits.is_of_tasks)
        outer->inner_frame = event->frame;
    while (!event->traits.is_of_tasks && (open = outer)) {
        outer = open->outer;
        close_call(pairing, open, CALL_RETURNED, event->time);
    }
}

/* Other functions may be called from the same site, and a branch that may leave may also stay. */
static void leave(struct pairing *pairing, const struct call_event *event)
{
    struct open_call *open = idmap_get(&pairing->open, key_of(event));
    if (!open || open->inner_frame == event->frame ||
        (event->role == PROBE_SITE && open->return_address != event->return_address))
        return;
    if (event->role == PROBE_JUMP) {
        open->jumped_at = event->time;
        open->has_site_probe = event->has_site_probe;
    } else if (event->role == PROBE_RETURN ||
               (open->has_site_probe && (open->jumped_at || !open->traits.has_all_exits))) {
        end_returned(pairing, open, event);
    }
}

void pairing_add(struct pairing *pairing, const struct call_event *event)
{
    if (event->role == PROBE_THROW) {
        note_throw(pairing, (u32)event->tid, event->time);
        note_throw(pairing, goroutine_of(event), event->time);
    } else if (event->role == PROBE_CATCH) {
        note_catch(pairing, event);
    } else {
        bool is_entry = event->role == PROBE_ENTRY || event->role == PROBE_INNER_ENTRY;
        note_passing(pairing, event);
        (is_entry ? enter : leave)(pairing, event);
    }
}

static void end_owner(struct pairing *pairing, u64 owner, u64 time, bool is_final)
{
    for (struct open_call *open; (open = idmap_get(&pairing->newest, owner));) {
        if (is_final)
            give_up(pairing, open, time);
        else
            close_call(pairing, open, CALL_UNSEEN, 0);
    }
}

/* With a pid, only its goroutines. */
static void end_owners(struct pairing *pairing, i32 pid, u64 time, bool is_final)
{
    u64_vec owners = {0};
    size_t position = 0;
    for (const struct open_call *open; (open = idmap_next(&pairing->newest, &position));)
        if (!pid || (open->call.pid == pid && open->traits.is_of_tasks))
            vec_push(&owners, open->owner);
    vec_each (owner, &owners)
        end_owner(pairing, *owner, time, is_final);
    vec_deinit(&owners);
}

void pairing_end_thread(struct pairing *pairing, i32 pid, i32 tid, u64 time)
{
    end_owner(pairing, (u32)tid, time, true);
    if (pid == tid)
        end_owners(pairing, pid, time, true);
}

void pairing_end_all(struct pairing *pairing, u64 time, bool is_final)
{
    end_owners(pairing, 0, time, is_final);
}

void pairing_deinit(struct pairing *pairing)
{
    pairing->add = NULL;
    pairing_end_all(pairing, 0, false);
    idmap_deinit(&pairing->open);
    idmap_deinit(&pairing->newest);
}

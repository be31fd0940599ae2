#include "runtime/java/hotspot_threads.h"

#include "runtime/java/hotspot_objects.h"

#define MOST_THREADS 32768
#define LISTING_PAUSE (20 * MICROSECOND) /* for each thread, so that it takes a tenth at most */
#define ANONYMOUS_OWNER 1
#define MOST_STACKED_LOCKS 8

static void add_thread(struct hotspot *java, u64 address)
{
    u64 base = hotspot_word(java, address, java->layout.stack_base);
    u64 size = hotspot_word(java, address, java->layout.stack_size);
    vec_push(&java->threads, (struct java_thread){{base - MIN(base, size), base}, address});
}

static void list_threads(struct hotspot *java)
{
    const struct hotspot_layout *layout = &java->layout;
    u64 list = hotspot_word(java, 0, layout->thread_list);
    u64 count = hotspot_number(java, list, layout->list_length, sizeof(u32));
    u64 items = hotspot_word(java, list, layout->list_threads);
    java->threads.count = 0;
    for (u64 i = 0; i < MIN(count, MOST_THREADS); i++)
        add_thread(java, vm_word(&java->vm, items + i * WORD));
    for (u64 next = count ? 0 : hotspot_word(java, 0, layout->first_thread);
         next && java->threads.count < MOST_THREADS;
         next = hotspot_word(java, next, layout->next_thread))
        add_thread(java, next);
    vec_sort(&java->threads, compare_u64);
    java->threads_listed = java->vm.time;
}

static const struct java_thread *find_listed(const struct hotspot *java, u64 sp)
{
    size_t count = vec_count_up_to(&java->threads, stack.low, sp);
    const struct java_thread *thread = count ? &java->threads.items[count - 1] : NULL;
    return thread && sp < thread->stack.high ? thread : NULL;
}

/* A new thread may have the stack of one that has ended, so a list does not last. */
static u64 find_thread(struct hotspot *java, u64 sp)
{
    if (java->threads_listed + java->threads.count * LISTING_PAUSE < java->vm.time)
        list_threads(java);
    const struct java_thread *thread = find_listed(java, sp);
    return thread && hotspot_word(java, thread->address, java->layout.stack_base) ==
                         thread->stack.high
               ? thread->address
               : 0;
}

/* It points back. From Java 16 the thread has a handle, and not the object itself. */
static u64 object_of(struct hotspot *java, u64 thread)
{
    u64 object = thread ? hotspot_word(java, thread, java->layout.thread_object) : 0;
    object = java->major >= 16 ? vm_word(&java->vm, object) : object;
    return object && java_object_long(java, object, "eetop") == thread ? object : 0;
}

bool hotspot_name_thread(struct vm *vm, u64 sp, buffer *name)
{
    struct hotspot *java = (struct hotspot *)vm;
    u64 object = object_of(java, find_thread(java, sp));
    return object && java_string_read(java, java_object_field(java, object, "name"), name);
}

/* From Java 21, a thread may keep a list of the objects that it has locked with no monitor. */
static bool has_stacked(const struct hotspot *java, u64 thread, u64 object)
{
    const struct hotspot_layout *layout = &java->layout;
    if (layout->lock_stack == ABSENT || !object)
        return false;
    u64 first = thread + layout->lock_stack + layout->lock_stack_base;
    u64 end = thread + hotspot_number(java, thread + layout->lock_stack, layout->lock_stack_top,
                                      sizeof(u32));
    for (u64 at = first; at < MIN(end, first + MOST_STACKED_LOCKS * WORD); at += WORD)
        if (vm_word(&java->vm, at) == object)
            return true;
    return false;
}

/* An owner is a thread, a place on its stack, from Java 24 its number, or not yet written down. */
static const struct java_thread *owner_of_monitor(const struct hotspot *java, u64 monitor)
{
    const struct hotspot_layout *layout = &java->layout;
    u64 owner = hotspot_word(java, monitor, layout->monitor_owner);
    if (!owner)
        return NULL;
    bool is_anonymous = owner == ANONYMOUS_OWNER;
    u64 object = vm_word(&java->vm, hotspot_word(java, monitor, layout->monitor_object));
    const struct java_thread *by_stack = find_listed(
        java, is_anonymous ? hotspot_word(java, monitor, layout->monitor_locker) : owner);
    if (by_stack)
        return by_stack;
    vec_each (thread, &java->threads)
        if (is_anonymous ? has_stacked(java, thread->address, object)
                         : thread->address == owner ||
                               hotspot_word(java, thread->address, layout->owner_id) == owner)
            return thread;
    return NULL;
}

/* The locks of java.util.concurrent park a thread on an object that knows their owner. */
static const struct java_thread *owner_of_blocker(struct hotspot *java, u64 waiter)
{
    u64 blocker = java_object_field(java, object_of(java, waiter), "parkBlocker");
    u64 owner = java_object_field(java, blocker, "exclusiveOwnerThread");
    u64 address = owner ? java_object_long(java, owner, "eetop") : 0;
    vec_each (thread, &java->threads)
        if (thread->address == address)
            return thread;
    return NULL;
}

bool hotspot_find_holder(struct vm *vm, u64 sp, struct vm_stack *holder)
{
    struct hotspot *java = (struct hotspot *)vm;
    u64 waiter = find_thread(java, sp);
    if (!waiter)
        return false;
    u64 monitor = hotspot_word(java, waiter, java->layout.pending_monitor);
    const struct java_thread *owner =
        monitor ? owner_of_monitor(java, monitor) : owner_of_blocker(java, waiter);
    if (owner)
        *holder = owner->stack;
    return owner && owner->address != waiter;
}

/* The library that `ferv heap` preloads: it stands before the allocator, and passes every call on.
 */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "link.h"
#include "picker.h"
#include "tracked.h"

#define EXPORTED __attribute__((visibility("default")))
#define EARLY_SIZE 8192
#define EARLY_ALIGNMENT 16

/* The caller's registers. The library is built with frame pointers. */
#define CALLER                                                                                     \
    ((struct heap_message){.pc = (uintptr_t)__builtin_return_address(0) - 1,                       \
                           .sp = (uintptr_t)__builtin_dwarf_cfa(),                                 \
                           .fp = *(uintptr_t *)__builtin_frame_address(0)})

#define WRAPPED(each)                                                                              \
    each(malloc) each(calloc) each(realloc) each(free) each(memalign) each(aligned_alloc)          \
        each(posix_memalign) each(valloc) each(pvalloc) each(dlclose)
#define DECLARE(name) __typeof__(&name) name;
#define FIND(name) next.name = (__typeof__(&name))dlsym(RTLD_NEXT, #name);

static struct {
    WRAPPED(DECLARE)
} next;

static enum {
    UNREADY,
    STARTING,
    REPORTING,
    ALONE
} stage;

/* Serves dlsym(), which may allocate before the allocator has been found. */
static struct {
    _Alignas(EARLY_ALIGNMENT) char bytes[EARLY_SIZE];
    size_t used;
} early;

static __thread struct picker picker __attribute__((tls_model("initial-exec")));
static __thread bool is_telling __attribute__((tls_model("initial-exec")));
static uintptr_t main_stack_end;
static bool has_told;

static void tell(struct heap_message *message, size_t stack_size)
{
    int cause = errno;
    if (stage != REPORTING || is_telling)
        return;
    is_telling = has_told = true;
    if (!link_send(message, (const void *)(uintptr_t)message->sp, stack_size))
        stage = ALONE;
    is_telling = false;
    errno = cause;
}

static void start_child(void)
{
    picker = (struct picker){0};
    has_told = false;
    link_start();
}

static __attribute__((constructor)) void start(void)
{
    int cause = errno;
    if (stage != UNREADY)
        return;
    stage = STARTING;
    WRAPPED(FIND)
    void **stack_end = dlsym(RTLD_DEFAULT, "__libc_stack_end");
    main_stack_end = stack_end ? (uintptr_t)*stack_end + 4 * sizeof(void *) : 0;
    stage = link_start() ? REPORTING : ALONE;
    pthread_atfork(NULL, NULL, start_child);
    errno = cause;
}

static void let_ferv_look(void)
{
    if (has_told)
        tell(&(struct heap_message){.news = HEAP_LOOK, .waits = true}, 0);
}

static __attribute__((destructor)) void finish(void)
{
    let_ferv_look();
}

static inline bool is_ready(void)
{
    if (__builtin_expect(stage == UNREADY, false))
        start();
    return stage != STARTING;
}

static void *allocate_early(size_t size)
{
    size_t at = early.used;
    if (size > EARLY_SIZE - at)
        return NULL;
    early.used += (size + EARLY_ALIGNMENT - 1) / EARLY_ALIGNMENT * EARLY_ALIGNMENT;
    return early.bytes + at;
}

static inline bool is_early(const void *block)
{
    return (uintptr_t)block - (uintptr_t)early.bytes < EARLY_SIZE;
}

/* A thread's descriptor lies just above its stack. 0 if it is deep, or is a coroutine's. */
static size_t stack_size_above(uintptr_t sp)
{
    uintptr_t of_thread = (uintptr_t)pthread_self() - sp, of_main = main_stack_end - sp;
    return of_main <= HEAP_MOST_STACK ? of_main : of_thread <= HEAP_MOST_STACK ? of_thread : 0;
}

static __attribute__((noinline)) void sample(struct heap_message message, void *block, size_t size)
{
    size_t stack_size = stack_size_above(message.sp);
    message.news = HEAP_ALLOCATED;
    message.address = (uintptr_t)block;
    message.size = size;
    message.stands_for = picker_take(&picker, size);
    message.is_untracked = stage != REPORTING || !tracked_add(block);
    message.waits = !stack_size;
    tell(&message, stack_size);
}

#define NOTED(call, size)                                                                          \
    ({                                                                                             \
        void *noted = (call);                                                                      \
        if (noted && !picker_skips(&picker, size))                                                 \
            sample(CALLER, noted, size);                                                           \
        noted;                                                                                     \
    })

/* Before the allocator has it back, and can give the address to another thread. */
static inline void note_free(void *block)
{
    if (tracked_remove(block))
        tell(&(struct heap_message){.news = HEAP_FREED, .address = (uintptr_t)block}, 0);
}

EXPORTED void *malloc(size_t size)
{
    return is_ready() ? NOTED(next.malloc(size), size) : allocate_early(size);
}

EXPORTED void *calloc(size_t count, size_t size)
{
    return is_ready() ? NOTED(next.calloc(count, size), count * size)
                      : allocate_early(count * size);
}

static void *move_early(const char *old, size_t size)
{
    void *block = stage == STARTING ? allocate_early(size) : next.malloc(size);
    size_t most = old ? (size_t)(early.bytes + EARLY_SIZE - old) : 0;
    return block && old ? memmove(block, old, size < most ? size : most) : block;
}

EXPORTED void *realloc(void *old, size_t size)
{
    if (!is_ready() || is_early(old))
        return move_early(old, size);
    note_free(old);
    return NOTED(next.realloc(old, size), size);
}

EXPORTED void free(void *block)
{
    if (!is_ready() || is_early(block))
        return;
    note_free(block);
    next.free(block);
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    return is_ready() ? NOTED(next.memalign(alignment, size), size) : NULL;
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    return is_ready() ? NOTED(next.aligned_alloc(alignment, size), size) : NULL;
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
    int cause = is_ready() ? next.posix_memalign(block, alignment, size) : ENOMEM;
    if (!cause)
        NOTED(*block, size);
    return cause;
}

EXPORTED void *valloc(size_t size)
{
    return is_ready() ? NOTED(next.valloc(size), size) : NULL;
}

EXPORTED void *pvalloc(size_t size)
{
    return is_ready() ? NOTED(next.pvalloc(size), size) : NULL;
}

/* Samples in a library must be read while it is still mapped. */
EXPORTED int dlclose(void *library)
{
    is_ready();
    let_ferv_look();
    int result = next.dlclose(library);
    let_ferv_look();
    return result;
}

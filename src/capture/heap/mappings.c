#include "capture/heap/mappings.h"

#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/heap/kernel_feed.h"
#include "capture/heap/ranges.h"

/* libc's malloc maps memory by raw calls too. It may take this much beyond what was asked of it. */
#define ALLOCATOR_FACTOR 2
#define ALLOCATOR_SLACK (16 * MIB)
#define LARGEST_GUARD (128 * KIB)

/* The last that the kernel has said of a thread's mappings. */
struct last_mapping {
    struct range range;
    u64 fresh, counted; /* of its bytes */
    bool is_of_file, is_reserved;
};

/* A process's memory, from its fork or exec to its next exec or its end. */
struct space {
    i32 pid;
    u64 start_time;
    char *comm;
    u32 threads;
    bool is_followed, is_fork, has_loader;
    bool has_own_runtime;    /* whose mappings are left to the kernel's account */
    struct program *program; /* NULL until one is needed */
    ranges known;            /* all anonymous memory that has been writable */
    ranges told;             /* the part that the library has accounted for */
    u64 untold;              /* bytes of the rest */
    struct idmap last;       /* by tid */
    u32_vec touchers;        /* the site of each sampled fault in the rest */
    VEC(struct record) code; /* its maps, where it is not followed; the paths are owned */
    size_t code_given;       /* to the program */
};

void mappings_init(struct mappings *mappings, struct programs *programs)
{
    u64 page_size = (u64)sysconf(_SC_PAGESIZE);
    *mappings = (struct mappings){.programs = programs,
                                  .page_size = page_size,
                                  .memory_size = page_size * (u64)sysconf(_SC_PHYS_PAGES)};
}

static void drop_code(struct space *space)
{
    vec_each (record, &space->code)
        free((char *)record->mmap.path);
    vec_deinit(&space->code);
    space->code_given = 0;
}

static void add_code(struct space *space, struct record record)
{
    record.pid = record.tid = space->pid;
    record.mmap.path = xstrdup(record.mmap.path);
    space->has_loader |= text_starts(path_base(record.mmap.path), "ld-");
    vec_push(&space->code, record);
}

static void destroy_space(struct space *space)
{
    size_t position = 0;
    for (void *last; (last = idmap_next(&space->last, &position));)
        free(last);
    idmap_deinit(&space->last);
    drop_code(space);
    vec_deinit(&space->known);
    vec_deinit(&space->told);
    vec_deinit(&space->touchers);
    free(space->comm);
    free(space);
}

/* NULL if the machine has moved on to a later program of the process. */
static struct program *current_program(struct mappings *mappings, struct space *space)
{
    struct program *latest = idmap_get(&mappings->programs->latest, (u32)space->pid);
    if (space->program)
        return latest == space->program ? latest : NULL;
    if (latest && latest->followed.count && latest->start_time > space->start_time)
        return NULL;
    return space->program = programs_begin(mappings->programs, space->pid, space->comm);
}

/* What cannot be the followed allocator's. */
static u64 unexplained_bytes(const struct space *space, u64 slack)
{
    u64 allocated = space->program ? space->program->allocated : 0;
    if (!space->is_followed || space->has_own_runtime)
        return space->untold - MIN(allocated, space->untold);
    return space->untold > ALLOCATOR_FACTOR * allocated + slack ? space->untold - allocated : 0;
}

static void charge_untold(struct mappings *mappings, struct space *space)
{
    u64 left = unexplained_bytes(space, ALLOCATOR_SLACK);
    u64 share = MIN(left / MAX(space->touchers.count, 1), FAULTS_A_SAMPLE * mappings->page_size);
    vec_each (site, &space->touchers) {
        programs_add_mapped(mappings->programs, *site, share / FAULTS_A_SAMPLE, FAULTS_A_SAMPLE);
        left -= share / FAULTS_A_SAMPLE * FAULTS_A_SAMPLE;
    }
    if (left < mappings->page_size)
        return;
    struct program *program = space->program ? space->program : current_program(mappings, space);
    if (program)
        programs_add_mapped(mappings->programs, program_site_of_unknown(program), left, 1);
}

/* `next_comm` is that of the program that replaces it, or NULL. */
static void end_space(struct mappings *mappings, struct space *space, const char *next_comm)
{
    /* The library passes itself on to system() and popen() through a shell that starts another. */
    bool is_go_between = next_comm && text_equal(space->comm, "sh") && text_equal(next_comm, "sh");
    if (!is_go_between)
        charge_untold(mappings, space);
    if (!space->is_followed && !space->is_fork && !is_go_between)
        omissions_add(&mappings->unheard, space->has_loader ? OBSTACLE_NOT_GIVEN : OBSTACLE_STATIC,
                      space->comm, space->pid, "");
    destroy_space(space);
}

static struct space *begin_space(struct mappings *mappings, i32 pid, u64 time, const char *comm)
{
    struct space *space = idmap_get(&mappings->spaces, (u32)pid);
    if (space)
        end_space(mappings, space, comm);
    space =
        xclone(&(struct space){.pid = pid, .start_time = time, .comm = xstrdup(comm), .threads = 1},
               sizeof(*space));
    idmap_set(&mappings->spaces, (u32)pid, space);
    return space;
}

static void take_fork(struct mappings *mappings, const struct record *record)
{
    struct space *parent = idmap_get(&mappings->spaces, (u32)record->task.parent_pid);
    if (!parent)
        return;
    if (record->pid == parent->pid) {
        parent->threads++;
        return;
    }
    struct space *child = begin_space(mappings, record->pid, record->time, parent->comm);
    child->is_fork = true;
    child->is_followed = parent->is_followed;
    ranges_copy(&child->known, &parent->known);
    ranges_copy(&child->told, &parent->known);
    vec_each (code, &parent->code)
        add_code(child, *code);
}

static void take_exit(struct mappings *mappings, struct space *space, i32 tid)
{
    free(idmap_get(&space->last, (u32)tid));
    idmap_remove(&space->last, (u32)tid);
    if (--space->threads)
        return;
    idmap_remove(&mappings->spaces, (u32)space->pid);
    end_space(mappings, space, NULL);
}

static struct last_mapping *last_of(struct space *space, u32 tid)
{
    struct last_mapping *last = idmap_get(&space->last, tid);
    if (!last)
        idmap_set(&space->last, tid, last = xzalloc(1, sizeof(*last)));
    return last;
}

static bool is_anonymous(const char *path)
{
    return text_starts(path, "//anon") || text_starts(path, "[heap]") ||
           text_starts(path, "[anon") || text_starts(path, "/dev/zero") ||
           text_starts(path, "/anon_hugepage");
}

/* The zeroed variables that follow a file's data, or a stack: all of a reservation but its guard.
 */
static bool is_no_heap(const struct last_mapping *last, struct range range, const char *path,
                       u64 page_size)
{
    if (last->is_of_file)
        return range.start > last->range.start && range.start <= last->range.end &&
               !text_starts(path, "[heap]");
    u64 guard = range.start - last->range.start;
    /* The reservation may have merged with one above it. */
    return last->is_reserved && guard &&
           guard <= (range.end >= last->range.end ? LARGEST_GUARD : page_size);
}

static void take_mmap(struct mappings *mappings, struct space *space, const struct record *record)
{
    const struct record_mmap *map = &record->mmap;
    struct last_mapping *last = last_of(space, (u32)record->tid);
    struct last_mapping now = {.range = {map->start, map->start + map->size},
                               .is_of_file = !is_anonymous(map->path) && *map->path == '/' &&
                                             (map->protection & PROT_WRITE),
                               .is_reserved = is_anonymous(map->path) && !map->protection};
    if ((map->protection & PROT_EXEC) && !space->is_followed)
        add_code(space, *record);
    if (is_anonymous(map->path) && (map->protection & PROT_WRITE)) {
        u64 fresh = ranges_add(&space->known, now.range);
        now.fresh = fresh;
        if (fresh <= mappings->memory_size &&
            !is_no_heap(last, now.range, map->path, mappings->page_size))
            space->untold += now.counted = fresh;
    }
    *last = now;
}

static void take_fault(struct mappings *mappings, struct space *space, struct record *record)
{
    u64 address = record->sample.address;
    if (!ranges_hold(&space->known, address) || ranges_hold(&space->told, address) ||
        (space->is_followed && !space->program) || !unexplained_bytes(space, 0))
        return;
    struct program *program = current_program(mappings, space);
    if (!program)
        return;
    while (space->code_given < space->code.count) {
        struct record code = space->code.items[space->code_given++];
        program_map(program, &code);
    }
    u32 site = program_site_of_fault(program, record);
    if (site != NO_SITE)
        vec_push(&space->touchers, site);
}

static void take_record(struct mappings *mappings, struct record *record)
{
    struct space *space = idmap_get(&mappings->spaces, (u32)record->pid);
    if (record_is_exec(record))
        begin_space(mappings, record->pid, record->time, record->comm);
    else if (record->type == PERF_RECORD_FORK)
        take_fork(mappings, record);
    else if (space && record->type == PERF_RECORD_EXIT)
        take_exit(mappings, space, record->tid);
    else if (space && record_is_mmap(record))
        take_mmap(mappings, space, record);
    else if (space && record->type == PERF_RECORD_SAMPLE)
        take_fault(mappings, space, record);
}

/* What came before is the loader's doing, or a sanitizer's shadow. */
static void take_hello(struct space *space, const struct mapping_note *note)
{
    space->is_followed = true;
    space->program = note->program;
    space->untold = space->touchers.count = 0;
    drop_code(space);
    if (note->message.ticket) {
        space->told.count = 0;
        ranges_copy(&space->told, &space->known);
    }
}

/* Takes back what the kernel's record of the same call has counted. Returns the bytes that were
 * new. */
static u64 take_over(struct space *space, u32 tid, struct range range)
{
    struct last_mapping *last = last_of(space, tid);
    if (range.start >= last->range.end || range.end <= last->range.start)
        return 0;
    u64 fresh = last->fresh;
    space->untold -= MIN(last->counted, space->untold);
    last->fresh = last->counted = 0;
    return MIN(fresh, range.end - range.start);
}

static void take_call(struct mappings *mappings, struct space *space,
                      const struct mapping_note *note)
{
    const struct heap_message *message = &note->message;
    struct range range = {message->address, message->address + message->size};
    u64 size = message->size;
    if (message->news == HEAP_REMAPPED) { /* of which the kernel says nothing */
        if (!ranges_hold(&space->known, message->old.start))
            return;
        size -= MIN(size, message->old.size);
    } else {
        u64 fresh = take_over(space, message->tid, range);
        if (message->news == HEAP_UNPROTECTED && !(size = fresh))
            return;
    }
    range.end = ALIGN_UP(range.end, mappings->page_size);
    ranges_add(&space->known, range);
    ranges_add(&space->told, range);
    if (note->site != NO_SITE && size <= mappings->memory_size) /* else it only reserves */
        programs_add_mapped(mappings->programs, note->site, size, message->stands_for);
}

static void take_note(struct mappings *mappings, const struct mapping_note *note)
{
    const struct program *program = note->program;
    struct space *space = idmap_get(&mappings->spaces, (u32)program->pid);
    bool is_hello = note->message.news == HEAP_HELLO;
    /* Without the kernel's account, only a hello tells of a new program. */
    if (!space || (is_hello && space->is_followed && space->program)) {
        space = begin_space(mappings, program->pid, note->message.time, program->comm);
        is_hello = true;
    }
    if (is_hello)
        take_hello(space, note);
    /* With cgo, Go maps through libc, but on a stack that tells nothing of who wants the memory. */
    space->has_own_runtime |= note->message.has_go && mappings->has_kernel;
    if (note->message.news != HEAP_HELLO && !space->has_own_runtime)
        take_call(mappings, space, note);
}

void mappings_add_record(void *context, const struct record *record, void *bytes)
{
    struct mappings *mappings = context;
    mappings->has_kernel = true;
    vec_push(&mappings->inputs, (struct mapping_input){record->time, bytes, .record = *record});
}

void mappings_add_note(struct mappings *mappings, const struct mapping_note *note)
{
    u64 now = clock_now(); /* a time namespace can put the program's clock ahead */
    vec_push(&mappings->inputs,
             (struct mapping_input){MIN(note->message.time, now), NULL, .note = *note});
}

void mappings_advance(struct mappings *mappings, u64 time)
{
    size_t kept = 0;
    vec_sort(&mappings->inputs, compare_u64);
    vec_each (input, &mappings->inputs) {
        if (input->time > time) {
            mappings->inputs.items[kept++] = *input;
        } else if (input->bytes) {
            take_record(mappings, &input->record);
            free(input->bytes);
        } else {
            take_note(mappings, &input->note);
        }
    }
    mappings->inputs.count = kept;
}

void mappings_list_running(const struct mappings *mappings, i32_vec *pids)
{
    size_t position = 0;
    for (const struct space *space; (space = idmap_next(&mappings->spaces, &position));)
        vec_push(pids, space->pid);
}

void mappings_finish(struct mappings *mappings, struct omissions *omissions)
{
    size_t position = 0;
    for (struct space *space; (space = idmap_next(&mappings->spaces, &position));)
        end_space(mappings, space, NULL);
    idmap_deinit(&mappings->spaces);
    vec_each (unheard, &mappings->unheard.list)
        if (omissions_have_program(omissions, unheard->key.program))
            unheard->count = 0;
    vec_each (unheard, &mappings->unheard.list)
        for (u32 i = 0; i < unheard->count; i++)
            omissions_add(omissions, unheard->key.obstacle, unheard->key.program,
                          i ? 0 : unheard->pid, "");
}

void mappings_deinit(struct mappings *mappings)
{
    size_t position = 0;
    for (struct space *space; (space = idmap_next(&mappings->spaces, &position));)
        destroy_space(space);
    idmap_deinit(&mappings->spaces);
    vec_each (input, &mappings->inputs)
        free(input->bytes);
    vec_deinit(&mappings->inputs);
    omissions_deinit(&mappings->unheard);
}

/*
 * Reads a thread's interpreted stack at its sample, once the walker has been at the native one, and
 * writes both. Where the walker has missed, the kernel adds a copy of the stack for ferv to walk.
 * Each language is a program, which is loaded only when a process is seen to run it.
 */
#include "sample.h"

#include "runtime/php/php_reader.h"
#include "runtime/python/python_reader.h"
#include "runtime/ruby/ruby_reader.h"

LICENCE;

#define KNOWN_THREADS 256
#define LARGEST_RESULT                                                                             \
    (60 * KIB)               /* with the kernel's frames and the registers, it fills a record */
#define RESULTS_FOR_A_WALK 4 /* it may take so many times the room in its ring */

struct reader_state {
    struct known_thread {
        u32 tid, generation;
        u64 found[2];
    } threads[KNOWN_THREADS];
    struct thread_reading reading;
};

MAP(readings, ARRAY, u32, struct reader_state, 1, 0);

struct job {
    struct thread_reading *reading;
    const struct reader_setup *setup;
};

typedef long turn(u32 index, struct job *job);

static ALWAYS_INLINE void read_thread(struct reader_state *state, const struct cpu_state *cpu,
                                      struct job *job, turn *seek, turn *step, turn *emit)
{
    u64 ids = bpf_get_current_pid_tgid();
    struct thread_reading *reading = job->reading;
    struct known_thread *thread = &state->threads[(u32)ids % KNOWN_THREADS];
    bool is_known = thread->tid == (u32)ids && thread->generation == job->setup->generation;
    reading->sp = cpu->sp;
    reading->global_register = cpu->global_register;
    _Static_assert(READING_GLOBAL_SLOTS == WALK_GLOBAL_SLOTS, "they are copied");
    for (int i = 0; i < WALK_GLOBAL_SLOTS; i++)
        reading->global_slots[i] = cpu->walk.global_slots[i];
    reading->global_count = cpu->walk.global_count;
    reading->is_first_thread = (u32)ids == ids >> 32;
    reading->stack.thread[0] = is_known ? thread->found[0] : 0;
    reading->stack.thread[1] = is_known ? thread->found[1] : 0;
    reading_begin(reading, job->setup->language);
    bpf_loop(READING_SEEKS, seek, job, 0);
    reading_turn(reading);
    bpf_loop(READING_STEPS, step, job, 0);
    reading_turn(reading);
    bpf_loop(READING_FRAMES, emit, job, 0);
    *thread = (struct known_thread){
        (u32)ids, job->setup->generation, {reading->stack.thread[0], reading->stack.thread[1]}};
}

/* The reading's raw frames have served, so the two are joined in their place. */
static ALWAYS_INLINE int write_both(void *context, struct cpu_state *cpu,
                                    struct thread_reading *reading)
{
    struct kernel_walk *result = &cpu->walk.result, *both = (void *)reading->frames;
    u64 read = reading_end(reading), walked = cpu->size;
    u64 room = MIN(LARGEST_RESULT, RESULTS_FOR_A_WALK * (u64)settings.largest_walk);
    if (read > room)
        return write_native_walk(context, cpu);
    if (walked + read > room || walked > settings.largest_walk) {
        result->outcome = KERNEL_MISSED_CALLER;
        result->frames = result->top_size = 0;
        walked = sizeof(*result);
    }
    result->has_read_stack = true;
    READING_OPAQUE(read);
    READING_OPAQUE(walked);
    if (read > READ_STACK_SIZE || walked > LARGEST_RESULT ||
        bpf_probe_read_kernel(both, (u32)walked, result) ||
        bpf_probe_read_kernel((u8 *)both + walked, (u32)read, reading->bytes))
        return WRITE_OWN_SAMPLE;
    return write_walk(context, is_miss(result) ? OUTPUT_OF_COPIES : output_of_walk(result), both,
                      (u32)(walked + read));
}

static ALWAYS_INLINE int read_sample(void *context, turn *seek, turn *step, turn *emit)
{
    u32 number = bpf_get_smp_processor_id();
    struct cpu_state *cpu = bpf_map_lookup_elem(&cpus, &number);
    struct reader_state *state = bpf_map_lookup_elem(&readings, &number);
    const struct reader_setup *setup =
        cpu ? bpf_map_lookup_elem(&reader_setups, &cpu->setup_key) : NULL;
    if (!cpu || !state || !setup)
        return WRITE_OWN_SAMPLE;
    struct job job = {&state->reading, setup};
    read_thread(state, cpu, &job, seek, step, emit);
    return write_both(context, cpu, &state->reading);
}

/* The verifier wants 0 or 1, and does not know that a bool in memory is either. */
static ALWAYS_INLINE long ends_loop(bool goes_on)
{
    long ends = !goes_on;
    READING_OPAQUE(ends);
    return ends & 1;
}

#define TURN(language, name)                                                                       \
    static long language##_turn_##name(UNUSED u32 index, struct job *job)                          \
    {                                                                                              \
        const struct reader reader = {language##_seek, language##_step, language##_describe,       \
                                      language##_locate};                                          \
        return ends_loop(reading_##name(job->reading, &reader, job->setup));                       \
    }

/* Its program is named after its `enum language`. */
#define READER(language, number)                                                                   \
    TURN(language, seek)                                                                           \
    TURN(language, step)                                                                           \
    TURN(language, emit)                                                                           \
    SEC("perf_event") int read_##number(void *context)                                             \
    {                                                                                              \
        return read_sample(context, language##_turn_seek, language##_turn_step,                    \
                           language##_turn_emit);                                                  \
    }

READER(python, 1)
READER(php, 2)
READER(ruby, 3)

/*
 * The readers of Python, PHP and Ruby, and all that is made of what they read. The input is a
 * process: a `struct situation`, and then pieces of memory, each after its address and size.
 * FUZZ_INTERPRETERS lists the binaries, with colons between.
 */
#include <stdio.h>

#include "base/file.h"
#include "fuzz.h"
#include "pieces.h"
#include "pipeline/interpreted/namer.h"
#include "runtime/runtimes.h"

#define MOST_BINARIES 64
/* Where the input has a stack as the kernel would hand it over. */
#define STACK_ADDRESS BIT(63)

struct situation {
    u64 bias, sp, global_register;
    u32 tid; /* only for a snapshot */
    u8 binary, is_first_thread, is_moving, unused;
};

static const struct interpreter_code *code_of(u8 binary)
{
    static const struct debug_search search = {.symfs = "/dev/null"};
    static struct interpreter_code *codes[MOST_BINARIES];
    static struct image *images[MOST_BINARIES];
    static size_t count;
    if (count)
        return codes[binary % count];
    const char *list = getenv("FUZZ_INTERPRETERS");
    AUTO_FREE char *paths = xstrdup(list ? list : "");
    for (char *rest = paths, *path; count < MOST_BINARIES && (path = strsep(&rest, ":")); count++) {
        struct elf_file *file = elf_file_open(file_open_confined(ROOT_OWN, path), "");
        images[count] =
            file ? runtime_image_create((struct search_site){&search, ROOT_OWN}, file) : NULL;
        codes[count] = file ? runtime_detect_interpreter(images[count]) : NULL;
        if (!codes[count] || !codes[count]->is_known)
            abort();
    }
    return codes[binary % MAX(count, 1)];
}

static void name_all(const struct interpreted_process *process, const u8 *bytes,
                     size_t *frame_count)
{
    const struct interpreter *interpreter = process->code->interpreter;
    struct read_stack stack = read_items_of(bytes).stack;
    struct machine machine = {0};
    struct namer namer;
    script_frames frames = {0};
    AUTO_BUFFER name = {0};
    namer_init(&namer, &machine);
    namer_name_stack(&namer, process, bytes, &frames);
    if (interpreter->name_thread)
        interpreter->name_thread(process, &stack, &name);
    if (interpreter->waits_for_lock)
        interpreter->waits_for_lock(&stack, "pthread_cond_timedwait");
    *frame_count = frames.count;
    vec_deinit(&frames);
    namer_deinit(&namer);
    machine_deinit(&machine);
}

/* Returns the last reading, or NULL. The second has the first's hint at the thread. */
static const struct thread_reading *read_twice(struct situation situation,
                                               struct code_reader memory, struct cursor other_stack,
                                               size_t *frame_count)
{
    static struct thread_reading reading;
    const struct interpreter_code *code = code_of(situation.binary);
    struct reader_setup setup = {.language = code->interpreter->language};
    struct interpreted_process process = {code, setup.own, memory};
    if (!code->interpreter->attach(code, situation.bias, memory, setup.own))
        return NULL;
    if (cursor_left(&other_stack) >= sizeof(struct read_stack) &&
        read_items_of(other_stack.at).stack.size <= cursor_left(&other_stack))
        name_all(&process, other_stack.at, frame_count);
    reading.sp = situation.sp;
    reading.global_register = situation.global_register;
    reading.is_first_thread = situation.is_first_thread & 1;
    reading.stack = (struct read_stack){0};
    for (int turn = 0; turn < 2; turn++) {
        reading.is_moving = situation.is_moving >> turn & 1;
        interpreter_read(code->interpreter, &setup, memory, &reading);
        if (reading.stack.size > READ_STACK_SIZE)
            abort();
        AUTO_FREE u8 *exact = xclone(reading.bytes, reading.stack.size);
        name_all(&process, exact, frame_count);
    }
    return &reading;
}

void fuzz_interpreter(const u8 *bytes, size_t size)
{
    struct situation situation;
    size_t frame_count;
    if (size < sizeof(situation))
        return;
    memcpy(&situation, bytes, sizeof(situation));
    pieces all = list_pieces(bytes, size, sizeof(situation));
    read_twice(situation, (struct code_reader){read_pieces, &all}, find_piece(&all, STACK_ADDRESS),
               &frame_count);
    vec_deinit(&all);
}

bool mutate_interpreter(u8 *bytes, size_t size, unsigned seed)
{
    return mutate_pieces(bytes, size, sizeof(struct situation), seed);
}

/* Makes a seed: given the situation of a real thread, prints that and all that is read of it. */
void fuzz_snapshot(const u8 *bytes, size_t size)
{
    struct situation situation = {0};
    size_t frame_count = 0;
    memcpy(&situation, bytes, MIN(size, sizeof(situation)));
    fwrite(&situation, sizeof(situation), 1, stdout);
    struct snapshot snapshot = {.tid = (i32)situation.tid, .longest = UINT16_MAX};
    const struct thread_reading *reading =
        read_twice(situation, (struct code_reader){read_and_print, &snapshot},
                   cursor_over("", 0, false), &frame_count);
    if (reading)
        print_piece(STACK_ADDRESS, reading->bytes, reading->stack.size);
    fprintf(stderr, "%zu frames\n", frame_count);
    snapshot_deinit(&snapshot);
}

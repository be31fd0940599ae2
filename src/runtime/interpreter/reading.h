/*
 * Reads one thread's interpreted stack out of its process. A language's reader is four functions
 * over this, in a header that compiles both for the kernel and as ordinary C:
 *
 *     seek, again and again   finds the thread's state
 *     step, again and again   lists its frames, from the leaf up, and touches little else
 *     describe                gives a function's names, once for each in the stack
 *     locate                  gives a frame's position, and checks it against its function
 *
 * Frames come first and fast, as a thread that runs on is changing them. All that lasts from one
 * call to the next is in `struct thread_reading`, of which the verifier remembers nothing.
 *
 * The memory is untrusted. A read that fails gives zeros and marks the reading, which then ends
 * with the call, so a reader need not check each.
 */
#pragma once

#include "base/language.h"
#include "event/read_stack.h"

#define READING_SEEKS 4096
#define READING_STEPS 4096
#define READING_FRAMES 2048
#define READING_OBJECT_SIZE 512
#define READING_TEXT_SIZE 1024       /* a longer text is cut */
#define READING_HUGE_TEXT (64 * KIB) /* and so long a one is damage */
#define READING_MEMOS 256
#define READING_WORDS 11
#define READING_GLOBAL_SLOTS 4
#define READER_SETUP_WORDS 47
/* The kernel has setups by pid, and under these keys a few for forks that it has not heard of. */
#define READER_FAMILIES 8
#define READER_FIRST_FAMILY 0xffffff00U

/* Keeps the compiler from dropping a check that only the verifier needs. */
#define READING_OPAQUE(value) __asm__ volatile("" : "+r"(value))

/* What a reader knows of one process. */
struct reader_setup {
    u32 language;
    u32 generation;              /* never the same in two */
    u64 birthmark_at, birthmark; /* a random word from its exec, which only its forks share */
    u64 own[READER_SETUP_WORDS]; /* the language's own struct: addresses and offsets */
};

enum raw_frame_flags {
    RAW_IS_ENTRY = READ_IS_ENTRY,
    RAW_OWN_FLAG = 2, /* this bit and those above are the reader's */
};

struct raw_frame {
    u64 function, variant; /* frames that agree in both have one description */
    u64 place;             /* such as the next instruction */
    u64 flags;
};

struct reading_memo {
    u64 key, variant;
    u32 round, item;
};

struct thread_reading {
    /* Given. */
    u64 sp;              /* of the thread's innermost native frame */
    u64 global_register; /* r15 or x28 at the sample, even if it has moved; or 0 */
    /* The kernel gives the leaf's register, and where the innermost frames have saved it. */
    u64 global_slots[READING_GLOBAL_SLOTS];
    u32 global_count;
    bool is_first_thread;          /* its id is its process's */
    bool is_moving;                /* it may be running meanwhile */
    struct reading_memory *memory; /* outside the kernel */

    /* The reader's own. `words` start at 0; `stack.thread` as the thread's last reading left it. */
    u64 words[READING_WORDS];
    u32 index; /* of this seek, this step, or the frame that is being located */

    u32 round, count;
    u32 joint; /* if not 0, nothing shows whether the frames from here on still have those before */
    bool is_cut;
    u64 landmark;
    u64 object[READING_OBJECT_SIZE / sizeof(u64)];
    struct raw_frame frames[READING_FRAMES];
    struct reading_memo functions[READING_MEMOS], texts[READING_MEMOS];
    struct read_function function;

    union {
        struct read_stack stack;
        u8 bytes[READ_STACK_SIZE + 2 * READING_TEXT_SIZE];
    };
};

/* `setup` is the language's own part of `struct reader_setup`. */
struct reader {
    /* These two return whether to be called again. Where `seek` finds none, `step` adds none. */
    bool (*seek)(struct thread_reading *reading, const void *setup);
    bool (*step)(struct thread_reading *reading, const void *setup);
    /* `function` is zeroed. A frame whose function gets no name is left out. */
    void (*describe)(struct thread_reading *reading, const void *setup,
                     const struct raw_frame *frame, struct read_function *function);
    u32 (*locate)(struct thread_reading *reading, const void *setup, const struct raw_frame *frame,
                  const struct read_function *function);
};

#ifdef __bpf__
#define reading_memory_read(memory, to, size, address)                                             \
    (bpf_probe_read_user(to, size, (const void *)(address)) == 0)
#else
bool reading_memory_read(struct reading_memory *memory, void *to, u32 size, u64 address);
#endif

/* The first failure counts. Returns false. */
static ALWAYS_INLINE bool reading_fail(struct thread_reading *reading, enum read_outcome outcome)
{
    if (reading->stack.outcome == READ_WHOLE)
        reading->stack.outcome = (u8)outcome;
    return false;
}

static ALWAYS_INLINE bool reading_check(struct thread_reading *reading, bool is_sound)
{
    return is_sound || reading_fail(reading, READ_DAMAGED);
}

/* For what may well be gone, such as the state that the thread last had: this is no failure. */
static ALWAYS_INLINE bool reading_try_fetch(struct thread_reading *reading, u64 address, u64 size)
{
    READING_OPAQUE(size);
    if (size > READING_OBJECT_SIZE)
        size = READING_OBJECT_SIZE;
    return reading_memory_read(reading->memory, reading->object, (u32)size, address);
}

/* Fetches the start of an object, whose fields the functions below give until the next fetch. */
static ALWAYS_INLINE bool reading_fetch(struct thread_reading *reading, u64 address, u64 size)
{
    return reading_try_fetch(reading, address, size) || reading_fail(reading, READ_UNREADABLE);
}

#define READING_FIELD(bits)                                                                        \
    static ALWAYS_INLINE u##bits reading_u##bits(const struct thread_reading *reading, u64 offset) \
    {                                                                                              \
        READING_OPAQUE(offset);                                                                    \
        return *(const u##bits *)((const u8 *)reading->object +                                    \
                                  (offset & (READING_OBJECT_SIZE - (bits) / 8)));                  \
    }

READING_FIELD(8)
READING_FIELD(16)
READING_FIELD(32)
READING_FIELD(64)

/* It leaves the fetched object alone. */
static ALWAYS_INLINE u64 reading_word(struct thread_reading *reading, u64 address)
{
    u64 word;
    return reading_memory_read(reading->memory, &word, sizeof(word), address)
               ? word
               : reading_fail(reading, READ_UNREADABLE);
}

/* For each link of a chain that `seek` or `step` follows. Fails where the chain is a circle. */
static ALWAYS_INLINE bool reading_visit(struct thread_reading *reading, u64 address)
{
    bool is_new = address != reading->landmark;
    if (!(reading->index & (reading->index - 1)))
        reading->landmark = address;
    return reading_check(reading, is_new);
}

/* Returns false if there is no room for it. */
static ALWAYS_INLINE bool reading_add_frame(struct thread_reading *reading, struct raw_frame frame)
{
    u64 count = reading->count;
    READING_OPAQUE(count);
    reading->is_cut |= count >= READING_FRAMES;
    if (count >= READING_FRAMES)
        return false;
    reading->frames[count] = frame;
    reading->count++;
    return true;
}

/* For a runtime that tells only afterwards that the last frame was an entry. */
static ALWAYS_INLINE void reading_mark_entry(struct thread_reading *reading)
{
    u64 last = (u64)reading->count - 1;
    READING_OPAQUE(last);
    if (last < READING_FRAMES)
        reading->frames[last].flags |= RAW_IS_ENTRY;
}

/* Room for an item of at most READING_TEXT_SIZE and a header; or NULL. */
static ALWAYS_INLINE void *reading_room(struct thread_reading *reading)
{
    u64 size = reading->stack.size;
    READING_OPAQUE(size);
    if (size <= READ_STACK_SIZE - 2 * READING_TEXT_SIZE)
        return reading->bytes + (size & ~(u64)(READ_UNIT - 1));
    reading_fail(reading, READ_TOO_DEEP);
    return NULL;
}

static ALWAYS_INLINE u16 reading_keep(struct thread_reading *reading, u64 size)
{
    u16 item = reading->stack.size / READ_UNIT;
    reading->stack.size += (u16)ALIGN_UP(size, READ_UNIT);
    return item;
}

static ALWAYS_INLINE struct reading_memo *reading_memo(struct reading_memo *memos, u64 key)
{
    u64 slot = (key >> 4 ^ key >> 12 ^ key >> 20);
    READING_OPAQUE(slot);
    return &memos[slot % READING_MEMOS];
}

/* The text that was added for this string object in this reading, if that is still known; or 0. */
static ALWAYS_INLINE u16 reading_known_text(struct thread_reading *reading, u64 object)
{
    const struct reading_memo *memo = reading_memo(reading->texts, object);
    return memo->round == reading->round && memo->key == object ? (u16)memo->item : 0;
}

/* `size` is in bytes; see `struct read_text` for `width`. Returns 0 if it fails. */
static ALWAYS_INLINE u16 reading_add_text(struct thread_reading *reading, u64 object, u64 address,
                                          u64 size, u8 width)
{
    struct read_text *text = reading_room(reading);
    if (!text || !reading_check(reading, size < READING_HUGE_TEXT))
        return 0;
    READING_OPAQUE(size);
    if (size > READING_TEXT_SIZE)
        size = READING_TEXT_SIZE;
    *text = (struct read_text){ITEM_TEXT, width, (u16)size};
    if (!reading_memory_read(reading->memory, text + 1, (u32)size, address))
        return reading_fail(reading, READ_UNREADABLE);
    u16 item = reading_keep(reading, sizeof(*text) + size);
    *reading_memo(reading->texts, object) = (struct reading_memo){object, 0, reading->round, item};
    return item;
}

/* The rest is for whoever runs a reader: begin, seek, turn, step, turn, emit each frame, end. */

static ALWAYS_INLINE void reading_turn(struct thread_reading *reading)
{
    reading->index = 0;
    reading->landmark = UINT64_MAX;
}

/* The caller has set what is given, and `stack.thread`. */
static ALWAYS_INLINE void reading_begin(struct thread_reading *reading, enum language language)
{
    reading->stack.size = sizeof(reading->stack);
    reading->stack.language = (u8)language;
    reading->stack.outcome = READ_WHOLE;
    reading->stack.state = reading->count = 0;
    reading->is_cut = false;
    reading->round++;
    for (int i = 0; i < READING_WORDS; i++)
        reading->words[i] = 0;
    reading_turn(reading);
}

/* These three return whether to be called again. */
static ALWAYS_INLINE bool reading_seek(struct thread_reading *reading, const struct reader *reader,
                                       const struct reader_setup *setup)
{
    return reader->seek(reading, setup->own) && !reading->stack.outcome &&
           reading_check(reading, ++reading->index < READING_SEEKS);
}

static ALWAYS_INLINE bool reading_step(struct thread_reading *reading, const struct reader *reader,
                                       const struct reader_setup *setup)
{
    if (reading->stack.outcome || !reader->step(reading, setup->own))
        return false;
    reading->is_cut |= ++reading->index >= READING_STEPS;
    return !reading->is_cut;
}

static ALWAYS_INLINE u16 reading_function(struct thread_reading *reading,
                                          const struct reader *reader,
                                          const struct reader_setup *setup,
                                          const struct raw_frame *frame)
{
    struct reading_memo *memo = reading_memo(reading->functions, frame->function);
    if (memo->round == reading->round && memo->key == frame->function &&
        memo->variant == frame->variant)
        return (u16)memo->item;
    reading->function = (struct read_function){.item = ITEM_FUNCTION};
    reader->describe(reading, setup->own, frame, &reading->function);
    struct read_function *function = reading_room(reading);
    if (!function)
        return 0;
    *function = reading->function;
    *memo = (struct reading_memo){frame->function, frame->variant, reading->round,
                                  reading_keep(reading, sizeof(*function))};
    return (u16)memo->item;
}

static ALWAYS_INLINE bool reading_emit(struct thread_reading *reading, const struct reader *reader,
                                       const struct reader_setup *setup)
{
    u64 index = reading->index;
    if (reading->stack.outcome || index >= reading->count)
        return false;
    READING_OPAQUE(index);
    const struct raw_frame *raw = &reading->frames[index % READING_FRAMES];
    u16 function = reading_function(reading, reader, setup, raw);
    u64 at = (u64)function * READ_UNIT;
    READING_OPAQUE(at);
    if (reading->stack.outcome || at > READ_STACK_SIZE)
        return false;
    u32 position = reader->locate(
        reading, setup->own, raw,
        (const struct read_function *)(reading->bytes + (at & ~(u64)(READ_UNIT - 1))));
    struct read_frame *frame = reading_room(reading);
    if (!frame)
        return false;
    *frame = (struct read_frame){ITEM_FRAME, raw->flags & RAW_IS_ENTRY, function, position};
    reading_keep(reading, sizeof(*frame));
    reading->index++;
    return true;
}

/* Returns the size of `stack` with what follows it. */
static ALWAYS_INLINE u32 reading_end(struct thread_reading *reading)
{
    if (reading->is_cut)
        reading_fail(reading, READ_TOO_DEEP);
    if (reading->stack.outcome > READ_TOO_DEEP)
        reading->stack.size = sizeof(reading->stack);
    return reading->stack.size;
}

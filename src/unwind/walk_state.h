/* One walk in progress, and what its steps and the runtimes ask of it. */
#pragma once

#include "event/record.h"
#include "machine/address_space.h"
#include "unwind/call_check.h"
#include "unwind/rule_cache.h"

/* What is kept between walks. */
struct walker {
    struct rule_cache rules;
    struct call_checker calls;
    struct stack_memory memory;
    walked_frame_vec second_opinion;
};

struct walk_start {
    struct frame frame;
    const struct address_space *space;
    const u8 *stack; /* from sp up */
    u64 stack_size;
    struct words chain; /* pc and the return addresses that the kernel found by frame pointers */
    const struct live_memory *live; /* may be NULL */
    size_t max_frames;
    bool is_doubtful; /* the pc may not go with the other registers, or they with the stack */
};

struct walk {
    struct walker *walker;
    const struct arch *arch;
    struct stack_memory *memory;
    const struct walk_start *start;
    walked_frame_vec *frames;     /* so far, with the present one */
    struct frame *frame, *caller; /* the registers of that one, and of the next as they are found */
    const struct map *map, *caller_map;
    bool has_loose_sp; /* it came from a frame pointer, which may lie anywhere in its frame */
};

enum guidance {
    GUIDE_DECLINES, /* the frame is not one of its own, and has not been added */
    GUIDE_HAS_STEPPED,
    GUIDE_IS_LOST,
    GUIDE_IS_TOO_LATE, /* the process has ended */
    GUIDE_ENDS_IN_HEAP,
};

/* A virtual machine's part in a walk. It adds the present frame, and sets the caller and its map.
 */
struct frame_guide {
    enum guidance (*step)(struct frame_guide *guide, struct walk *walk);
};

/* NULL unless there is code at the address. */
static inline const struct map *walk_code_map(const struct walk *walk, u64 address)
{
    if (map_holds(walk->map, address))
        return walk->map;
    const struct map *map = address_space_find(walk->start->space, address);
    return map && map->executable ? map : NULL;
}

/* Valid until the next rule is looked up. */
static inline const struct rule *walk_rule(struct walk *walk, const struct frame *frame,
                                           const struct map *map, enum rule_source source)
{
    struct rule_query query = {map->module, map_offset_of(map, frame_address(frame)),
                               frame->interrupted, walk->start->live};
    return rule_cache_find(&walk->walker->rules, &query, source);
}

static inline u64 walk_sp(const struct walk *walk)
{
    return walk->frame->values[walk->arch->sp];
}

/* Never asks the live process. */
static inline bool walk_read_copy(struct walk *walk, u64 address, u64 *word)
{
    return stack_memory_has_copy(walk->memory, address) &&
           stack_memory_read(walk->memory, address, word);
}

static inline struct code_place code_place_of(const struct map *map, u64 address)
{
    return (struct code_place){map->module, map_offset_of(map, address)};
}

/* Whether the present frame's function could return to `pc`, which lies in `map`. */
static inline enum call_verdict walk_check_return(struct walk *walk, const struct map *map, u64 pc)
{
    return call_check(&walk->walker->calls, code_place_of(map, pc),
                      code_place_of(walk->map, frame_address(walk->frame)));
}

/* How many more frames may be added. */
static inline size_t walk_room(const struct walk *walk)
{
    return walk->start->max_frames - walk->frames->count;
}

/* `map` may be NULL. */
static inline void walk_add(struct walk *walk, const struct map *map, u64 address, u64 sp,
                            enum frame_kind kind)
{
    const struct frame *frame = walk->frame;
    u8 global = walk->arch->global_register;
    bool has_global = sp && frame->known & BIT(global);
    vec_push(walk->frames, (struct walked_frame){address, map ? map->module : NULL,
                                                 map ? map_offset_of(map, address) : address, sp,
                                                 kind, walk->memory->live_words != 0,
                                                 has_global && frame->saved & BIT(global),
                                                 has_global ? frame->values[global] : 0});
}

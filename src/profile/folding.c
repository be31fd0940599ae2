#include "profile/folding.h"

#include "event/chain.h"
#include "machine/functions.h"

static bool has_interpreted_frame(struct words chain)
{
    for (size_t i = 0; i < chain.count; i++)
        if (interpreted_language(words_at(chain, i)))
            return true;
    return false;
}

/* Lists the user's frames, and leaves the kernel's in the chain. */
static void take_apart(struct folder *folder, const struct machine *machine,
                       const struct thread *thread, const struct record *record)
{
    struct chain_reader chain = chain_read(&(struct perf_event_attr){0}, record);
    const struct map *map = NULL;
    folder->chain.count = folder->frames.count = 0;
    for (struct chain_frame next; chain_next(&chain, &next);) {
        if (next.cpu_mode != PERF_RECORD_MISC_USER) {
            if (!folder->chain.count)
                vec_push(&folder->chain, PERF_CONTEXT_KERNEL);
            vec_push(&folder->chain, next.address);
        } else if (next.walked) {
            vec_push(&folder->frames, *next.walked);
        } else {
            if (!map_holds(map, next.address))
                map = machine_find_map(machine, thread, next.cpu_mode, next.address);
            vec_push(&folder->frames,
                     (struct walked_frame){
                         .address = next.address,
                         .module = map ? map->module : NULL,
                         .offset = map ? map_offset_of(map, next.address) : next.address,
                         .kind = interpreted_language(next.address) ? FRAME_INTERPRETED
                                 : next.is_tail_call                ? FRAME_TAIL_CALL
                                                                    : FRAME_NATIVE});
        }
    }
}

/*
 * A program that embeds an interpreter has functions of its own in the same file. There, the
 * interpreter's are those with its prefixes, and what they call until a builtin is reached.
 */
static bool is_interpreters(const struct walked_frame *frame, bool has_its_caller)
{
    struct module *module = frame->module;
    struct symbol symbol;
    if (!module || !module->language)
        return module && module->key.kind == MODULE_JIT && has_its_caller;
    bool has_host = *language_facts(module->language)->hosts;
    if (!has_host && (has_its_caller || language_of_file(module->label)))
        return true;
    if (!module_symbol(module, frame->offset, 0, &symbol))
        return has_its_caller;
    return language_has_prefix(module->language, symbol.name) ||
           (has_its_caller && !language_has_host(module->language, symbol.name));
}

static bool is_builtin(const struct machine *machine, const struct walked_frame *frame)
{
    const struct interpreted_function *function = machine_find_function(machine, frame->address);
    return function && function->kind == INTERPRETED_BUILTIN;
}

/* These two move the frames that stay to the end, and return where they start. */
static size_t drop_own(walked_frame_vec *frames, const struct machine *machine, size_t first)
{
    size_t kept = frames->count;
    bool is_inside = false;
    enum language vm = LANGUAGE_NONE;    /* of the last interpreted frame, if that has one */
    enum language above = LANGUAGE_NONE; /* of the last frame, if that was interpreted */
    for (size_t i = frames->count; i-- > first;) {
        const struct walked_frame *frame = &frames->items[i];
        bool is_interpreted = frame->kind == FRAME_INTERPRETED;
        /* A loop's frame follows its builtin's, and may be the JIT's. */
        bool is_jit = frame->module && frame->module->key.kind == MODULE_JIT;
        if (above && is_jit)
            is_inside = language_facts(above)->has_jit;
        /* V8's code is its own only right under the functions that it runs: WebAssembly has none.
         */
        if (vm && is_jit)
            is_inside = above || (is_inside && language_facts(vm)->has_jit);
        above = is_interpreted ? interpreted_language(frame->address) : LANGUAGE_NONE;
        vm = !above ? vm : language_facts(above)->is_vm ? above : LANGUAGE_NONE;
        is_inside =
            is_interpreted ? vm || !is_builtin(machine, frame) : is_interpreters(frame, is_inside);
        if (is_interpreted || !is_inside)
            frames->items[--kept] = *frame;
    }
    return kept;
}

static size_t drop_interpreted(walked_frame_vec *frames)
{
    size_t kept = frames->count;
    for (size_t i = frames->count; i--;)
        if (frames->items[i].kind != FRAME_INTERPRETED)
            frames->items[--kept] = frames->items[i];
    return kept;
}

/* How many frames there are up to the mark, with it; or 0. */
static size_t count_unpaired(const walked_frame_vec *frames)
{
    vec_each (frame, frames)
        if (frame->kind == FRAME_INTERPRETED && interpreted_mark(frame->address) == MARK_UNPAIRED)
            return (size_t)(frame - frames->items) + 1;
    return 0;
}

void folder_apply(struct folder *folder, const struct machine *machine, const struct thread *thread,
                  struct record *record)
{
    struct sample *sample = &record->sample;
    walked_frame_vec *frames = &folder->frames;
    if (!machine->functions.count || record->type != PERF_RECORD_SAMPLE ||
        sample->walk_end == WALK_NOT_DONE || !has_interpreted_frame(sample->callchain))
        return;
    take_apart(folder, machine, thread, record);
    size_t unpaired = count_unpaired(frames);
    size_t first = !folder->shows_native ? drop_own(frames, machine, unpaired)
                   : unpaired            ? drop_interpreted(frames)
                                         : 0;
    if (first == frames->count)
        return;
    if (unpaired && !folder->shows_native) {
        folder->chain.count = 0;
        record->misc = (record->misc & ~PERF_RECORD_MISC_CPUMODE_MASK) | PERF_RECORD_MISC_USER;
    }
    sample->frames = (struct walked_frames){frames->items + first, frames->count - first};
    vec_push(&folder->chain, PERF_CONTEXT_USER);
    vec_each (frame, &sample->frames)
        chain_add_frame(&folder->chain, frame);
    sample->callchain = words_of(&folder->chain);
    if (record_cpu_mode(record) == PERF_RECORD_MISC_USER && !folder->shows_native)
        sample->ip = sample->frames.items->address;
}

void folder_deinit(struct folder *folder)
{
    vec_deinit(&folder->chain);
    vec_deinit(&folder->frames);
}

#include "unwind/cut_places.h"

#include "base/text.h"
#include "binary/jit/jit_makers.h"
#include "event/waiting.h"

#define STACKS_TO_FIND_MAKER 64

/* Runtimes that make JIT code, by a file of each. */
static const struct {
    const char *file;
    struct code_maker maker;
} makers[] = {
    {"libjvm", {"Java", "Start java with -XX:+PreserveFramePointer"}},
    {"libcoreclr", {".NET", NULL}},
    {"node", {"V8", NULL}},
    {"chromium", {"V8", NULL}},
    {"beam.smp", {"Erlang", "Its processes have stacks of their own, which +JPperf true shows"}},
    {"luajit", {"LuaJIT", "Only its interpreter can be unwound, to which -joff keeps it"}},
    {"php", {"PHP", "Only its interpreter can be unwound, to which -d opcache.jit=off keeps it"}},
    {"ruby", {"Ruby", "From Ruby 3.3, --yjit-perf makes it keep one"}},
};

/* It has GHC's libraries, or a name such as base_GHCziList_reverse_info. */
static bool is_haskell(const struct process *process, const struct walked_frame *frame)
{
    struct symbol symbol;
    if (process)
        vec_each (map, &process->space.maps)
            if (text_starts(map->module->label, "libHS"))
                return true;
    return module_symbol(frame->module, frame->offset, 0, &symbol) &&
           text_ends(symbol.name, "_info") &&
           (text_starts(symbol.name, "stg_") || strstr(symbol.name, "zi"));
}

static struct code_maker maker_of(const struct process *process, const struct walked_frame *frame,
                                  enum walk_end end)
{
    if (end == WALK_CUT_IN_HEAP || end == WALK_CUT_VM_ENDED) /* no flag would help */
        return (struct code_maker){0};
    if (end == WALK_CUT_NO_RULE && is_haskell(process, frame))
        return (struct code_maker){"Haskell",
                                   "It keeps a stack of its own, which GHC's -prof shows"};
    array_each (row, makers)
        if (frame->module->key.kind == MODULE_JIT &&
            (frame->module->makers & jit_makers_of_file(row->file)))
            return row->maker;
    return (struct code_maker){0};
}

/* Its module is NULL where that is not known. */
static struct walked_frame frame_at(const struct process *process, u64 address)
{
    const struct map *map = process ? address_space_find(&process->space, address) : NULL;
    return map && map->executable
               ? (struct walked_frame){.module = map->module, .offset = map_offset_of(map, address)}
               : (struct walked_frame){0};
}

/* A sample of waiting may outlive its maps, but it has its frames. */
static struct walked_frame last_frame(const struct process *process, const struct sample *sample)
{
    for (size_t i = sample->frames.count; i--;)
        if (sample->frames.items[i].kind != FRAME_INTERPRETED)
            return sample->frames.items[i];
    for (size_t i = sample->callchain.count; i--;)
        if (!interpreted_language(words_at(sample->callchain, i)))
            return frame_at(process, words_at(sample->callchain, i));
    return (struct walked_frame){0};
}

static void add_cut(struct tally *tally, const struct process *process, const struct sample *sample)
{
    struct walked_frame last = last_frame(process, sample);
    struct cut_place wanted = {
        .key = {last.module ? strpool_add(&tally->strings, last.module->label) : NULL,
                sample->walk_end}};
    struct cut_place *place = table_get(&tally->cut_places, wanted.key);
    if (last.module && !place->maker.name && place->stacks < STACKS_TO_FIND_MAKER)
        place->maker = maker_of(process, &last, sample->walk_end);
    place->stacks++;
}

/* A chain of frame pointers does not say why it ends, but one with no caller is surely cut. */
static void add_chain(struct tally *tally, const struct process *process, struct words chain)
{
    size_t leaf = 1;
    while (leaf < chain.count && words_at(chain, leaf - 1) != PERF_CONTEXT_USER)
        leaf++;
    if (leaf >= chain.count || !frame_at(process, words_at(chain, leaf)).module)
        return;
    tally->chains++;
    tally->callerless_chains +=
        leaf + 1 == chain.count || !frame_at(process, words_at(chain, leaf + 1)).module;
}

static void add_marks(struct tally *tally, struct words chain)
{
    bool is_interpreted = false;
    for (size_t i = 0; i < chain.count; i++) {
        u64 address = words_at(chain, i);
        if (interpreted_language(address) && interpreted_mark(address))
            tally->marks[interpreted_mark(address)]++;
        is_interpreted |= interpreted_language(address) != LANGUAGE_NONE;
    }
    tally->interpreted += is_interpreted;
}

void cut_places_add(struct tally *tally, const struct machine *machine, const struct record *record)
{
    const struct sample *sample = &record->sample;
    if (record->type != PERF_RECORD_SAMPLE)
        return;
    if (machine->functions.count && !address_is_wait_label(sample->ip))
        add_marks(tally, sample->callchain);
    if (walk_is_cut(sample->walk_end))
        add_cut(tally, idmap_get(&machine->processes, (u32)record->pid), sample);
    else if (sample->walk_end == WALK_NOT_DONE && sample->callchain.count &&
             !sample->branches.count)
        add_chain(tally, idmap_get(&machine->processes, (u32)record->pid), sample->callchain);
}

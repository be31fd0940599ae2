#include "unwind/cut_places.h"

#include "base/file.h"
#include "base/text.h"

/* The programs and libraries that make JIT code, by the starts of their files' names. */
static const struct {
    const char *file;
    struct jit_maker maker;
} makers[] = {
    {"libjvm.so", {"Java", "Start java with -XX:+PreserveFramePointer"}},
    {"beam.", {"Erlang", "Start erl with +JPperf true"}},
    {"libluajit", {"LuaJIT", "Only its interpreter can be unwound, which -joff keeps it to"}},
    {"luajit", {"LuaJIT", "Only its interpreter can be unwound, which -joff keeps it to"}},
    {"libruby", {"Ruby", "From Ruby 3.3, --yjit-perf makes it keep one"}},
    {"libcoreclr", {".NET", NULL}},
    {"libpython", {"Python", "Use -X perf in place of its JIT compiler"}},
    {"python", {"Python", "Use -X perf in place of its JIT compiler"}},
    {"php", {"PHP", "Only its interpreter can be unwound, which -d opcache.jit=off keeps it to"}},
    {"libnode", {"V8", NULL}},
    {"node", {"V8", NULL}},
    {"chrom", {"V8", NULL}},
};

static struct jit_maker maker_of(const struct address_space *space)
{
    array_each (row, makers)
        vec_each (map, &space->maps)
            if (map->executable && map->module->key.kind == MODULE_FILE &&
                text_starts(path_base(map->module->path), row->file))
                return row->maker;
    return (struct jit_maker){0};
}

/* NULL if that is not known. A sample of waiting may outlive its maps, but has its frames. */
static const struct module *last_module(const struct process *process, const struct sample *sample)
{
    if (sample->frames.count)
        return vec_last(&sample->frames)->module;
    if (!process || !sample->callchain.count)
        return NULL;
    const struct map *map = address_space_find(
        &process->space, words_at(sample->callchain, sample->callchain.count - 1));
    return map ? map->module : NULL;
}

void cut_places_add(struct tally *tally, const struct machine *machine, const struct record *record)
{
    if (record->type != PERF_RECORD_SAMPLE || !walk_is_cut(record->sample.walk_end))
        return;
    const struct process *process = idmap_get(&machine->processes, (u32)record->pid);
    const struct module *module = last_module(process, &record->sample);
    struct cut_place wanted = {.key = {module ? strpool_add(&tally->strings, module->label) : NULL,
                                       record->sample.walk_end}};
    bool is_new;
    struct cut_place *place = table_add(&tally->cut_places, wanted.key, &is_new);
    if (is_new && process && module && module->key.kind == MODULE_JIT)
        place->maker = maker_of(&process->space);
    place->stacks++;
}

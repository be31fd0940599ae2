#include "analysis/code/annotation.h"

#include <inttypes.h>

#include "analysis/code/loops.h"
#include "analysis/code/objdump.h"
#include "analysis/code/script_lines.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "event/hybrid/parts.h"

#define MAX_FUNCTION_SIZE (16 * MIB)
#define SKID_WORTH_NOTING 10.0

static const char *readable(struct annotation *annotation, const struct annotator *annotator,
                            const char *name)
{
    AUTO_FREE char *demangled = annotator->symbolizer->demangles ? demangle(name) : NULL;
    return strpool_add(&annotation->strings, demangled ? demangled : name);
}

static void add_source(struct annotation *annotation, const struct annotator *annotator,
                       struct annotated *line, source_frames *frames)
{
    const struct site *site = &annotation->site;
    const char *wanted = site->inlined == NOT_INLINED
                             ? NULL
                             : annotator->symbolizer->functions.items[site->inlined].key.name;
    size_t count = wanted ? 0 : frames->count;
    for (size_t i = 0; wanted && i < frames->count; i++)
        if (frames->items[i].function && text_equal(frames->items[i].function, wanted))
            count = i + 1;
    line->is_shown = count || !wanted;
    line->first_frame = (u32)annotation->frames.count;
    line->frame_count = (u32)count;
    for (size_t i = 0; i < count; i++) {
        struct source_frame frame = frames->items[i];
        frame.function = i + 1 < count && frame.function
                             ? readable(annotation, annotator, frame.function)
                             : annotation->name;
        frame.file = frame.file ? strpool_add(&annotation->strings, frame.file) : NULL;
        vec_push(&annotation->frames, frame);
    }
}

static void name_target(struct annotation *annotation, const struct annotator *annotator,
                        struct name_provider *names, struct annotated *line)
{
    u64 address = line->instruction.target ? line->instruction.target : line->instruction.slot;
    struct symbol target;
    if (!address || !provider_offset_of(names, address, &line->target_offset) ||
        (line->instruction.flow != FLOW_CALL &&
         symbol_holds(&annotation->symbol, line->target_offset)) ||
        !names->ops->symbol(names, line->target_offset, annotation->site.time, &target))
        return;
    const char *name = readable(annotation, annotator, target.name);
    line->target_name = line->target_offset == target.start
                            ? name
                            : strpool_printf(&annotation->strings, "%s+0x%" PRIx64, name,
                                             line->target_offset - target.start);
}

static void disassemble(struct annotation *annotation, struct annotator *annotator,
                        struct name_provider *names)
{
    const struct symbol *symbol = &annotation->symbol;
    u64 start = provider_address_of(names, symbol->start);
    source_frames frames = {0};
    struct listed_instruction listed;
    for (u64 at = 0; at < symbol->size; at += listed.instruction.size) {
        annotator->disassembler->list(annotator->disassembler, annotation->code + at,
                                      symbol->size - at, start + at, &listed);
        struct annotated line = {.address = start + at,
                                 .instruction = listed.instruction,
                                 .text = strpool_add(&annotation->strings, listed.text),
                                 .jump = NO_INSTRUCTION,
                                 .loads = listed.loads,
                                 .divides = listed.divides};
        frames.count = 0;
        if (names->ops->source)
            names->ops->source(names, symbol->start + at, annotation->site.time, &frames);
        add_source(annotation, annotator, &line, &frames);
        name_target(annotation, annotator, names, &line);
        vec_push(&annotation->instructions, line);
    }
    vec_deinit(&frames);
}

/* The one that holds an address of the function. */
static u32 instruction_at(const struct annotation *annotation, u64 address)
{
    return (u32)vec_count_up_to(&annotation->instructions, address, address) - 1;
}

static void link_jumps(struct annotation *annotation)
{
    u64 start = annotation->instructions.items[0].address;
    vec_each (line, &annotation->instructions)
        if (line->instruction.flow != FLOW_CALL && line->instruction.target &&
            line->instruction.target - start < annotation->symbol.size)
            line->jump = instruction_at(annotation, line->instruction.target);
}

static struct error *no_code(const struct annotation *annotation)
{
    const struct module *module = annotation->site.module;
    if (module->key.kind == MODULE_KERNEL_PROGRAM && text_starts(module->path, "["))
        return error_new("%s stands for time, and has no code", annotation->name);
    struct error *error =
        error_new("the code of %s in %s is not at hand", annotation->name, module->label);
    if (module_is_kernel(module))
        return error_remedy(error,
                            "Give the kernel's ELF file with -k vmlinux, install its debug "
                            "package, or let root read /proc/kcore in the boot that was recorded.");
    if (module->key.kind == MODULE_JIT)
        return error_remedy(
            error,
            "Of Java and node, only hot code is kept. A perf map has only names: have the runtime "
            "write a jitdump, as python -X perf_jit does.");
    return error_remedy(error, "Give a folder that holds the recorded file with --symfs.");
}

static struct error *prepare(struct annotator *annotator)
{
    if (!annotator->arch)
        return error_remedy(error_new("ferv cannot disassemble this recording's code"),
                            "It knows x86-64 and ARM64.");
    if (!annotator->disassembler)
        annotator->disassembler =
            disassembler_create(annotator->arch, annotator->options->intel_syntax);
    return annotator->disassembler ? NULL
                                   : error_remedy(error_new("cannot load the disassembler"),
                                                  "Install Capstone (libcapstone).");
}

static struct error *init_interpreted(struct annotation *annotation, struct annotator *annotator)
{
    const struct function *function =
        &annotator->symbolizer->functions.items[annotation->site.function];
    annotation->name = function->name;
    if (!function_is_script(function))
        return error_remedy(
            error_new("%s is part of %s, and has no source", function->name,
                      language_facts(function->module->language)->name),
            "'ferv report -g' shows the functions that call it, and --native its native code.");
    annotation->is_script = true;
    annotation->first_line = function->first_line;
    annotation_weigh(annotation, annotator);
    return NULL;
}

struct error *annotation_init(struct annotation *annotation, struct annotator *annotator,
                              const struct site *site)
{
    *annotation = (struct annotation){.site = *site};
    if (site->module->key.kind == MODULE_INTERPRETED)
        return init_interpreted(annotation, annotator);
    struct symbol *symbol = &annotation->symbol;
    struct name_provider *names = module_detail(site->module);
    bool is_known = names && names->ops->symbol(names, site->offset, site->time, symbol);
    const struct function *functions = annotator->symbolizer->functions.items;
    bool is_in_profile = site->function < annotator->symbolizer->functions.count;
    annotation->name =
        is_in_profile && functions[site->function].name != functions[site->function].key.name
            ? functions[site->function].name
            : readable(annotation, annotator, is_known ? symbol->name : "[unknown]");
    symbol->name = symbol->aliases = NULL; /* a runtime's names may be read again */
    if (site->inlined != NOT_INLINED) {
        annotation->host = annotation->name;
        annotation->name = functions[site->inlined].name;
    }
    TRY(prepare(annotator));
    if (!is_known || !symbol->size || symbol->size > MAX_FUNCTION_SIZE || !names->ops->code ||
        !names->ops->code(names, symbol, annotation->code = xalloc(symbol->size)))
        return no_code(annotation);
    disassemble(annotation, annotator, names);
    link_jumps(annotation);
    loops_find(annotation);
    annotation_weigh(annotation, annotator);
    return annotator->options->objdump
               ? objdump_retext(annotation, annotator->arch, annotator->options->objdump)
               : NULL;
}

static bool may_skid(const struct annotator *annotator, u32 event)
{
    const struct perf_event_attr *attr = &annotator->events->events.items[event].attr;
    return event_counts_time(attr) ||
           (event_is_hardware(attr) && (evlist_precision_of(annotator->events, event) < 2 ||
                                        annotator->arch->has_link_register));
}

static char *note_skid(const struct annotation *annotation, const struct annotator *annotator)
{
    const struct annotated *lines = annotation->instructions.items;
    vec_each (column, &annotation->columns) {
        const struct event *event = &annotator->events->events.items[column->event];
        size_t index = (size_t)(column - annotation->columns.items), hottest = 0;
        for (size_t i = 0; i < annotation->instructions.count; i++)
            if (annotation_weights(annotation, i)[index].period >
                annotation_weights(annotation, hottest)[index].period)
                hottest = i;
        const struct annotated *before = &lines[hottest ? hottest - 1 : 0];
        if (hottest && may_skid(annotator, column->event) && (before->loads || before->divides) &&
            before->instruction.flow == FLOW_NEXT &&
            percent_of(annotation_weights(annotation, hottest)[index].period, column->own.period) >=
                SKID_WORTH_NOTING)
            return xasprintf("%s is not precise, so the cost at %" PRIx64
                             " probably belongs to the "
                             "%s before it, at %" PRIx64 ".",
                             event->name, lines[hottest].address,
                             before->divides ? "divide" : "load", before->address);
    }
    return NULL;
}

/* Each event that has samples gets a column, or a script's two. Returns their places by event. */
static u32 *choose_columns(struct annotation *annotation, const struct annotator *annotator)
{
    size_t count = annotator->events->events.count;
    AUTO_FREE struct weight *totals = xzalloc(count, sizeof(*totals));
    u32 *places = xzalloc(count, sizeof(*places));
    vec_each (entry, &annotator->profile->entries)
        weight_add(&totals[annotator->profile->contexts.items[entry->key.context].key.event],
                   entry->weight);
    annotation->columns.count = 0;
    for (u32 event = 0; event < count; event++) {
        places[event] = (u32)annotation->columns.count;
        if (!totals[event].samples && (event + 1 < count || annotation->columns.count))
            continue;
        vec_push(&annotation->columns, (struct event_column){event, {0}, totals[event], false});
        if (annotation->is_script)
            vec_push(&annotation->columns, (struct event_column){event, {0}, totals[event], true});
    }
    return places;
}

static bool is_same_code(const struct module *a, const struct module *b)
{
    return a == b || (a && a->identity.build_id.size &&
                      build_id_equal(&a->identity.build_id, &b->identity.build_id));
}

void annotation_weigh(struct annotation *annotation, const struct annotator *annotator)
{
    const struct profile *profile = annotator->profile;
    AUTO_FREE u32 *places = choose_columns(annotation, annotator);
    annotation->weights.count = 0;
    if (annotation->is_script) {
        script_lines_weigh(annotation, annotator, places);
        return;
    }
    vec_extend_to(&annotation->weights, annotation->instructions.count * annotation->columns.count);
    vec_each (entry, &profile->entries) {
        const struct location *location =
            &annotator->symbolizer->locations->all.items[entry->key.location];
        const struct context *context = &profile->contexts.items[entry->key.context];
        if (!symbol_holds(&annotation->symbol, location->key.offset) ||
            !is_same_code(location->module, annotation->site.module) ||
            location->key.time != annotation->site.time ||
            !filter_accepts_context(annotator->filter, context))
            continue;
        u32 index = instruction_at(annotation, annotation->instructions.items[0].address +
                                                   location->key.offset - annotation->symbol.start);
        if (!annotation->instructions.items[index].is_shown)
            continue;
        weight_add(&annotation_weights(annotation, index)[places[context->key.event]],
                   entry->weight);
        weight_add(&annotation->columns.items[places[context->key.event]].own, entry->weight);
    }
    free(annotation->skid_note);
    annotation->skid_note = note_skid(annotation, annotator);
}

struct weight annotation_sum(const struct annotation *annotation, size_t column, u32 first,
                             u32 last)
{
    struct weight sum = {0};
    for (u32 i = first; i <= last; i++)
        weight_add(&sum, annotation_weights(annotation, i)[column]);
    return sum;
}

void annotation_deinit(struct annotation *annotation)
{
    free(annotation->code);
    vec_deinit(&annotation->instructions);
    vec_deinit(&annotation->frames);
    vec_deinit(&annotation->loops);
    vec_deinit(&annotation->script_lines);
    vec_deinit(&annotation->columns);
    vec_deinit(&annotation->weights);
    free(annotation->skid_note);
    strpool_deinit(&annotation->strings);
}

void annotator_init(struct annotator *annotator, struct annotator_setup setup)
{
    *annotator = (struct annotator){.profile = setup.profile,
                                    .symbolizer = setup.symbolizer,
                                    .events = setup.events,
                                    .filter = setup.filter,
                                    .arch = setup.arch,
                                    .options = setup.options};
    source_files_init(&annotator->sources, &setup.options->sources);
    annotator->sources.modules = &setup.profile->locations.machine->modules;
}

void annotator_deinit(struct annotator *annotator)
{
    source_files_deinit(&annotator->sources);
    if (annotator->disassembler)
        annotator->disassembler->destroy(annotator->disassembler);
}

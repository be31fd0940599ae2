/* One pprof file, with a sample for each distinct stack of addresses. */
#include "view/export/export.h"
#include "view/export/pprof_encoder.h"

/* pprof takes the first mapping for the program. */
static void put_program_first(struct pprof_encoder *encoder, const struct profile *profile)
{
    vec_each (location, &profile->locations.all) {
        if (!location->module || location->module->key.kind != MODULE_FILE ||
            strstr(location->module->label, ".so"))
            continue;
        pprof_encoder_add_module(encoder, location->module);
        return;
    }
}

void export_pprof(struct out *out, const struct export *export)
{
    const struct selection *selection = &export->selection;
    const struct profile *profile = selection->profile;
    const struct event *event = &selection->events->events.items[selection->event];
    struct pprof_type type = {event_counts_time(&event->attr) ? PPROF_CPU_TIME : event->name,
                              pprof_unit(event_unit(event))};
    struct pprof_encoder encoder;
    u32_vec stack = {0};
    pprof_encoder_init(
        &encoder, selection->symbolizer,
        (struct pprof_style){.has_counts = true,
                             .weight = selection->by_samples ? (struct pprof_type){0} : type,
                             .period = type,
                             .longest_string = SIZE_MAX});
    put_program_first(&encoder, profile);
    vec_each (entry, &profile->entries) {
        if (!selection_has(selection, entry))
            continue;
        stack.count = 0;
        pprof_stack_put(&stack, selection, entry);
        pprof_encoder_add_sample(&encoder, stack.items, stack.count, entry->weight,
                                 profile->contexts.items[entry->key.context].key.comm);
    }
    pprof_encoder_finish(&encoder, export->recording->facts[FACT_START_DATE],
                         export->recording->facts[FACT_WALL_TIME], &out->text);
    pprof_encoder_deinit(&encoder);
    vec_deinit(&stack);
}

#include "cli/records/sample_walk.h"

#include "base/text.h"

void sample_walk_init(struct sample_walk *walk, struct reading *reading, u64 address_range)
{
    *walk = (struct sample_walk){.reading = reading,
                                 .address_range = MAX(address_range, 1),
                                 .unnamed = {.names = &reading->replay.recording.events,
                                             .folds = !reading->replay.folder.shows_native}};
    u64 address;
    vec_each (symbol, &reading->filter->symbols)
        if (text_starts(*symbol, "0x") && text_to_u64(*symbol, &address))
            vec_push(&walk->addresses, address);
}

void sample_walk_finish(struct sample_walk *walk, bool with_names)
{
    struct reading *reading = walk->reading;
    out_flush(&reading->out);
    reading_note_gaps(reading);
    if (with_names)
        caveats_of_names(&reading->caveats, &walk->unnamed);
    if (!reading->out.failure)
        console_warn_all(&reading->console, &reading->caveats);
    unnamed_deinit(&walk->unnamed);
    vec_deinit(&walk->addresses);
}

static bool accepts(const struct sample_walk *walk, const struct function *function)
{
    const struct sample_filter *filter = walk->reading->filter;
    vec_each (address, &walk->addresses)
        if (walk->record.sample.ip - *address < walk->address_range)
            return filter_accepts_function(&(struct sample_filter){.dsos = filter->dsos}, function);
    return filter_accepts_function(filter, function);
}

bool sample_walk_next(struct sample_walk *walk)
{
    struct reading *reading = walk->reading;
    struct record *record = &walk->record;
    while (!reading->out.failure &&
           replay_next_in_times(&reading->replay, reading->filter, record, &walk->thread)) {
        struct context context = context_of(walk->thread, record);
        if (!filter_accepts_context(reading->filter, &context))
            continue;
        walk->location = locations_find(&reading->profile.locations, walk->thread,
                                        record_cpu_mode(record), record->sample.ip, record->time);
        u32 frame = names_own_frame(symbolizer_name(&reading->symbolizer, walk->location));
        const struct function *function = symbolizer_function(&reading->symbolizer, frame);
        if (!accepts(walk, function))
            continue;
        unnamed_add(&walk->unnamed, function, record->event, record->sample.period);
        return true;
    }
    return false;
}

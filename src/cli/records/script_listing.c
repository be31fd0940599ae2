#include "cli/records/script_listing.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/printable.h"
#include "base/text.h"
#include "cli/records/sample_walk.h"
#include "cli/text_file.h"
#include "event/hybrid/parts.h"
#include "formats/inputs/pipe_input.h"
#include "formats/layout.h"

#define NAMED_FIELDS                                                                               \
    (FIELD_SYMBOL | FIELD_SOURCE_LINE | FIELD_BRANCH_SYMBOLS | FIELD_INSTRUCTION |                 \
     FIELD_INSTRUCTION_SIZE)

struct event_file {
    char *path;
    struct out out;
    u64 samples;
};

struct lister {
    struct reading *reading;
    const struct script_listing *listing;
    struct script_printer printer;
    VEC(struct event_file) files; /* by event, if each has one */
    u64 last_time, misordered;
    bool has_printed_names;
};

static bool shows(const struct shown_records *shown, u32 type)
{
    switch (type) {
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return shown->tasks;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return shown->maps;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        return shown->switches;
    case PERF_RECORD_LOST:
        return shown->losses;
    case PERF_RECORD_NAMESPACES:
        return shown->namespaces;
    case PERF_RECORD_CGROUP:
        return shown->cgroups;
    case PERF_RECORD_KSYMBOL:
        return shown->programs || shown->pokes;
    case PERF_RECORD_BPF_EVENT:
        return shown->programs;
    case PERF_RECORD_TEXT_POKE:
        return shown->pokes;
    default:
        return type == RECORD_FINISHED_ROUND && shown->rounds;
    }
}

static void take_record(void *context, struct record *record)
{
    struct lister *lister = context;
    const i32_vec *cpus = &lister->reading->filter->cpus;
    if (lister->listing->dump.dumps)
        reading_dump_record(lister->reading, record);
    if (shows(&lister->listing->shown, record->type) &&
        (!cpus->count || record->cpu < 0 || i32_vec_contains(cpus, record->cpu)))
        script_print_record(&lister->printer, &lister->reading->replay.machine, record);
}

static void watch_records(struct lister *lister)
{
    const struct script_listing *listing = lister->listing;
    bool wants_any = listing->dump.dumps;
    for (u32 type = 0; type <= RECORD_LAST_KNOWN; type++)
        wants_any |= shows(&listing->shown, type);
    if (wants_any)
        replay_watch(&lister->reading->replay, (struct record_sink){take_record, lister},
                     listing->dump.in_file_order || listing->shown.rounds);
}

static void flush_output(void *reading)
{
    out_flush(&((struct reading *)reading)->out);
}

static struct error *open_files(struct lister *lister)
{
    const struct replay *replay = &lister->reading->replay;
    vec_each (event, &replay->recording.events.events) {
        AUTO_FREE char *name = xstrdup(event_recorded_name(event));
        for (char *slash; (slash = strchr(name, '/'));)
            *slash = '_';
        struct event_file file = {
            xasprintf("%s.%s.dump", replay->file.is_stream ? DEFAULT_RECORDING : replay->file.name,
                      name),
            {.fd = -1},
            0};
        vec_each (other, &lister->files)
            if (text_equal(other->path, file.path)) {
                free(file.path);
                file.path = xasprintf("%s.%zu", other->path, lister->files.count);
            }
        vec_push(&lister->files, file);
        TRY(text_file_open(file.path, &vec_last(&lister->files)->out.fd));
    }
    return NULL;
}

static struct error *close_files(struct lister *lister, struct error *error)
{
    struct out *out = &lister->reading->out;
    vec_each (file, &lister->files) {
        AUTO_CLOSE int fd = file->out.fd;
        error = error_first(error, out_finish(&file->out));
        if (!error) {
            buffer_printf(&out->text, "[ perf script: Wrote %.3f MB ",
                          (double)lseek(fd, 0, SEEK_CUR) / MIB);
            printable_put(&out->text, file->path);
            out_line(out, " (%" PRIu64 " samples) ]", file->samples);
        }
        free(file->path);
    }
    vec_deinit(&lister->files);
    return error;
}

static void take_sample(struct lister *lister, const struct sample_walk *walk)
{
    struct event_file *file = lister->files.count ? &lister->files.items[walk->record.event] : NULL;
    lister->misordered += walk->record.time < lister->last_time;
    lister->last_time = walk->record.time;
    if (lister->listing->only_checks_order)
        return;
    if (file) {
        file->samples++;
        lister->printer.out = &file->out;
    }
    script_print(&lister->printer, walk->thread, &walk->record, walk->location);
    lister->printer.out = &lister->reading->out;
    lister->has_printed_names |= lister->printer.fields.items[walk->record.event] & FIELD_SYMBOL;
}

/* No more is looked up than is printed. */
static void prepare(struct reading *reading, const struct script_style *style)
{
    struct replay *replay = &reading->replay;
    unsigned fields = 0;
    vec_each (event, &replay->recording.events.events)
        fields |= field_choice_apply(&style->fields, &event->attr);
    replay->unwinds = !style->hides_stacks;
    reading->symbolizer.inlines &= replay->unwinds;
    reading->symbolizer.lines = fields & FIELD_SOURCE_LINE;
    if (!(fields & NAMED_FIELDS) && !replay->unwinds && !reading->filter->symbols.count)
        replay->machine.modules.loader = NULL; /* no file has to be opened */
    replay->modules.wants_source = reading->symbolizer.inlines || reading->symbolizer.lines;
    if (replay->file.rest) {
        replay->file.rest->before_wait = flush_output;
        replay->file.rest->context = reading;
    }
}

struct error *reading_list_samples(struct reading *reading, const struct script_listing *listing)
{
    struct lister lister = {.reading = reading, .listing = listing};
    struct sample_walk walk;
    prepare(reading, &listing->style);
    script_printer_init(&lister.printer,
                        (struct script_setup){.out = &reading->out,
                                              .style = &listing->style,
                                              .recording = &reading->replay.recording,
                                              .arch = reading->replay.arch,
                                              .locations = &reading->profile.locations,
                                              .symbolizer = &reading->symbolizer});
    watch_records(&lister);
    struct error *error = listing->writes_each_event ? open_files(&lister) : NULL;
    sample_walk_init(&walk, reading, listing->address_range);
    while (!error && sample_walk_next(&walk))
        take_sample(&lister, &walk);
    error = close_files(&lister, error);
    sample_walk_finish(&walk, lister.has_printed_names);
    if (listing->only_checks_order)
        diag_note(&reading->console.diag, "Misordered timestamps: %" PRIu64, lister.misordered);
    script_printer_deinit(&lister.printer);
    return error;
}

#include "cli/records/dumping.h"

#include "base/clock.h"
#include "view/records/full_header.h"
#include "view/records/record_counts.h"
#include "view/records/record_dump.h"
#include "view/records/task_list.h"
#include "view/text/header_view.h"

#define SETTING(member) offsetof(struct dump_settings, member)

const struct option dump_options[] = {
    {'D', "dump-raw-trace", NULL, set_true, SETTING(dumps),
     "print the bytes and the fields of each record in the file", OPTION_RARE},
    {0},
};

const struct option header_info_options[] = {
    {'I', "show-info", NULL, set_true, SETTING(with_topology),
     "give the header in perf's layout, with the CPUs, caches and memory nodes that it lists",
     OPTION_RARE},
    {0},
};

const struct option record_list_options[] = {
    {0, "stats", NULL, set_true, SETTING(counts), "only count the records of each type",
     OPTION_RARE},
    {0, "tasks", NULL, set_true, SETTING(lists_tasks),
     "only list the threads, each under the one that started it", OPTION_RARE},
    {0, "mmaps", NULL, set_true, SETTING(lists_maps), "the same, with what each had mapped",
     OPTION_RARE},
    {0, "disable-order", NULL, set_true, SETTING(in_file_order),
     "with -D, take the records as they lie in the file, and not by time", OPTION_RARE},
    {0},
};

struct dumper {
    struct reading *reading;
    const struct dump_settings *settings;
    struct record_counts counts;
    struct task_list tasks;
};

void reading_dump_record(struct reading *reading, const struct record *record)
{
    struct replay *replay = &reading->replay;
    record_dump_print(&(struct record_dump){&reading->out, &replay->recording, &replay->machine,
                                            replay->file.name},
                      record, reader_offset(replay->reader));
}

static bool lists_tasks(const struct dump_settings *settings)
{
    return (settings->lists_tasks || settings->lists_maps) && !settings->dumps && !settings->counts;
}

static void take_record(void *context, struct record *record)
{
    struct dumper *dumper = context;
    record_counts_add(&dumper->counts, record);
    if (dumper->settings->dumps)
        reading_dump_record(dumper->reading, record);
    if (lists_tasks(dumper->settings))
        task_list_add(&dumper->tasks, &dumper->reading->replay.machine, record);
}

void reading_dump(struct reading *reading, const struct dump_settings *settings)
{
    struct replay *replay = &reading->replay;
    struct dumper dumper = {.reading = reading, .settings = settings};
    struct record record;
    replay->unwinds = false;
    replay->folder.shows_native = true;
    replay_watch(replay, (struct record_sink){take_record, &dumper}, settings->in_file_order);
    for (struct thread *thread; !reading->out.failure && replay_next(replay, &record, &thread);)
        record_counts_add_sample(&dumper.counts, record.event);
    if (lists_tasks(settings))
        task_list_print(&reading->out, &dumper.tasks, settings->lists_maps);
    else
        record_counts_print(&reading->out, &dumper.counts, &replay->recording.events);
    task_list_deinit(&dumper.tasks);
    record_counts_deinit(&dumper.counts);
    reading_warn_of_gaps(reading);
}

u64 reading_date(const struct reading *reading)
{
    const struct replay *replay = &reading->replay;
    u64 date = replay->file.mtime ? replay->file.mtime : replay->recording.facts[FACT_START_DATE];
    return date ? date : clock_read(CLOCK_REALTIME);
}

void reading_print_header(struct reading *reading, const struct dump_settings *settings)
{
    const struct recording *recording = &reading->replay.recording;
    if (settings->with_topology || settings->has_perfs_header)
        full_header_print(&reading->out, recording, reading_date(reading), settings->with_topology);
    else
        header_print_text(&reading->out, recording);
}

/* perf's views of a file's records and header, which several commands offer in place of their own.
 */
#pragma once

#include "cli/reading.h"

struct dump_settings {
    bool dumps, in_file_order;
    bool counts, lists_tasks, lists_maps;
    bool with_topology;
    bool has_perfs_header; /* set it to is_called_perf() */
};

/* All are for a struct dump_settings. */
extern const struct option dump_options[];        /* -D */
extern const struct option header_info_options[]; /* -I */
extern const struct option record_list_options[]; /* --stats, --tasks and their like */

static inline bool dump_is_wanted(const struct dump_settings *settings)
{
    return settings->dumps || settings->counts || settings->lists_tasks || settings->lists_maps;
}

/* Reads all of the recording, and prints what dump_is_wanted() has found. */
void reading_dump(struct reading *reading, const struct dump_settings *settings);
/* One record that the replay's watcher has been given, as -D prints it. */
void reading_dump_record(struct reading *reading, const struct record *record);
void reading_print_header(struct reading *reading, const struct dump_settings *settings);
/* When it was made, in nanoseconds since 1970. */
u64 reading_date(const struct reading *reading);

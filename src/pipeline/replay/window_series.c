#include "pipeline/replay/window_series.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "event/tally.h"
#include "formats/header.h"
#include "formats/window_folder.h"

/* Kernel addresses, and the clock of the samples, hold for one boot. */
static bool belong_together(const struct recording *a, const struct recording *b)
{
    bool agree = a->facts[FACT_BOOT] == b->facts[FACT_BOOT] &&
                 a->events.events.count == b->events.events.count;
    for (size_t i = 0; agree && i < a->events.events.count; i++)
        agree = text_equal(a->events.events.items[i].name, b->events.events.items[i].name);
    return agree;
}

static void merge_module(struct recording *whole, struct stored_module *module)
{
    struct stored_module wanted = {
        .key = {strpool_add(&whole->strings, module->key.path), module->key.details}};
    struct stored_module *merged = table_get(&whole->modules, wanted.key);
    if (merged->names && module->names) {
        /* An inlined function that only some windows know would get too small a share. */
        if (merged->had_debug_info != module->had_debug_info)
            name_table_drop_source(merged->had_debug_info ? merged->names : module->names);
        merged->had_debug_info &= module->had_debug_info;
        name_table_merge(merged->names, module->names);
    } else if (!merged->is_finished || module->names) {
        *merged = *module;
        merged->key = wanted.key;
        merged->problem = module->problem ? strpool_add(&whole->strings, module->problem) : NULL;
        module->names = NULL;
    }
}

static void merge(struct recording *whole, struct recording *part)
{
    vec_each (module, &part->modules)
        merge_module(whole, module);
    vec_each (stored, &part->functions)
        recording_add_function(whole, stored->function);
    vec_each (source, &part->sources)
        recording_add_source(whole, source);
    whole->facts[FACT_START_DATE] = part->facts[FACT_START_DATE];
    whole->facts[FACT_WALL_TIME] += part->facts[FACT_WALL_TIME];
    books_add(&whole->books, &part->books);
    u64 given_up[GIVEN_UP_COUNT];
    recording_get_given_up(part, given_up);
    recording_add_given_up(whole, given_up);
}

static struct error *read_header(const char *path, bool force, struct recording *recording)
{
    struct input_file file;
    struct header_result result;
    struct error *error = input_file_open(&file, path, force);
    error = error ? error : header_read(&file, NULL, recording, &result);
    input_file_close(&file);
    return error;
}

static u64 end_of(const struct recording *recording)
{
    return recording->facts[FACT_START_DATE] + recording->facts[FACT_WALL_TIME];
}

/* Returns false once the windows are too old. */
static bool consider(struct window_series *series, const char *path, u64 earliest,
                     const struct diag *diag, struct recording *whole)
{
    struct recording part = {0};
    struct error *error = read_header(path, series->force, &part);
    bool is_recent = error || end_of(&part) >= earliest, is_first = !series->paths.count;
    if (!error && is_recent && (is_first || belong_together(whole, &part))) {
        if (is_first)
            *whole = part;
        else
            merge(whole, &part);
        part = is_first ? (struct recording){0} : part;
        vec_push(&series->paths, xstrdup(path));
    } else if (error) {
        diag_warn(diag, "a window is left out: %s", error->message);
    } else if (is_recent) {
        diag_warn(diag, "windows from before a reboot, or of another event, are left out");
    }
    error_destroy(error);
    recording_deinit(&part);
    return is_recent;
}

struct error *window_series_open(struct window_series *series, const char *folder, u64 since,
                                 const struct diag *diag, struct recording *whole)
{
    string_vec all = {0};
    u64 now = clock_read(CLOCK_REALTIME);
    window_folder_list(folder, &all);
    bool has_any = all.count;
    for (size_t i = all.count;
         i-- && consider(series, all.items[i], since ? now - MIN(now, since) : 0, diag, whole);)
        diag_progress(all.count - i > 100 ? diag : NULL, "reading the names of window %zu",
                      all.count - i);
    string_vec_deinit(&all);
    vec_sort(&series->paths, compare_strings);
    if (!has_any)
        return error_remedy(
            error_new("%s is a folder, and holds no recording of 'ferv agent'", folder),
            "Name a file with -i FILE.");
    return series->paths.count
               ? NULL
               : error_remedy(error_new("%s has no readable window from that time", folder),
                              "Give a longer --since.");
}

static void close_window(struct window_series *series)
{
    recording_deinit(&series->recording);
    series->recording = (struct recording){0};
    input_file_close(&series->file);
}

bool window_series_advance(struct window_series *series, const struct diag *diag,
                           struct reader **reader)
{
    while (series->next < series->paths.count && !(*reader && reader_gaps(*reader)->has_changed)) {
        if (*reader && (reader_gaps(*reader)->is_cut || reader_gaps(*reader)->is_damaged))
            diag_warn(diag, "%s is damaged, and only partly read", series->file.name);
        reader_destroy(TAKE(*reader));
        close_window(series);
        struct error *error =
            input_file_open(&series->file, series->paths.items[series->next++], series->force);
        error = error ? error : reader_create(&series->file, diag, &series->recording, reader);
        if (!error)
            return true;
        diag_warn(diag, "a window is left out: %s",
                  error->message); /* the agent has just removed it */
        error_destroy(error);
    }
    return false;
}

void window_series_close(struct window_series *series)
{
    close_window(series);
    string_vec_deinit(&series->paths);
}

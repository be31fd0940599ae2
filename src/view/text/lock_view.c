#include "view/text/lock_view.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/printable.h"
#include "view/sheet.h"

#define NOTABLE_SLEEP (100 * MILLISECOND)
#define WIDEST_PATH 60 /* a sheet cuts off the end of more */

static const struct sheet_column columns[] = {{"contended", "contended", SHEET_COUNT},
                                              {"total wait", "total_ns", SHEET_TIME},
                                              {"max wait", "max_ns", SHEET_TIME},
                                              {"avg wait", "mean_ns", SHEET_TIME},
                                              {"type", "type", SHEET_TEXT},
                                              {"lock", "lock", SHEET_TEXT},
                                              {"caller", "caller", SHEET_TEXT},
                                              {"line", "srcline", SHEET_TEXT},
                                              {NULL, "pid", SHEET_COUNT},
                                              {NULL, "estimated", SHEET_FLAG},
                                              {0}};

static const struct {
    enum lock_group group;
    bool by_site;
    const char *title, *key;
} tables[] = {
    {LOCKS_OF_USER, false, "Locks, each with the caller that waited longest", "locks"},
    {LOCKS_OF_USER, true, "Callers, each with the lock that it waited longest for", "callers"},
    {LOCKS_OTHER_WAITS, false, "Conditions, joins and other futexes, which are not contention",
     "other_waits"},
    {LOCKS_OF_KERNEL, true, "Kernel locks, by caller", "kernel_locks"}};

/* A path says most at its end. The caller frees. */
static char *name_of(const struct lock_row *row, bool is_whole)
{
    const char *name = row->name;
    if (!name)
        return row->key.address ? xasprintf("0x%" PRIx64, row->key.address) : NULL;
    if (is_whole || *name != '/' || printable_width(name) <= WIDEST_PATH)
        return xstrdup(name);
    while (printable_width(name) > WIDEST_PATH - strlen("...") && strchr(name + 1, '/'))
        name = strchr(name + 1, '/');
    return xasprintf("...%s", name);
}

static void add_row(struct sheet *sheet, const struct symbolizer *symbolizer,
                    const struct lock_row *row, bool is_json)
{
    const struct named_frame *site =
        row->key.site == NO_FRAME ? NULL : &symbolizer->frames.items[row->key.site];
    AUTO_FREE char *name = name_of(row, is_json);
    AUTO_FREE char *line =
        site && site->file ? xasprintf("%s:%u", path_base(site->file), site->line) : NULL;
    sheet_number(sheet, row->waits.count);
    sheet_number(sheet, (double)row->waits.total);
    sheet_number(sheet, (double)row->waits.longest);
    sheet_number(sheet, (double)row->waits.total / row->waits.count);
    sheet_text(sheet, row->key.type);
    sheet_text(sheet, name);
    sheet_text(sheet, site ? symbolizer->functions.items[site->function].name : NULL);
    sheet_text(sheet, line);
    sheet_number(sheet, row->group == LOCKS_OF_KERNEL ? NAN : (double)row->key.pid);
    sheet_number(sheet, row->waits.is_estimate);
}

static void print_absence(struct out *out, const struct locks *locks)
{
    out_line(out, "No thread was seen to wait for a user-space lock.");
    if (locks->slept >= NOTABLE_SLEEP)
        out_line(out,
                 "Threads slept for %s. If they poll for a lock, 'ferv trace --failure -e "
                 "fcntl,flock' shows it.",
                 printable_duration(locks->slept).text);
    out_newline(out);
}

void locks_print(struct out *out, struct json *json, const struct locks *locks,
                 enum lock_order order, u64 most_rows)
{
    bool has_estimates = false, has_unknowns = false;
    array_each (table, tables) {
        struct sheet sheet;
        sheet_init(&sheet, columns);
        lock_rows ranked = {0};
        locks_rank(locks, table->group, table->by_site, order, &ranked);
        for (size_t i = 0; i < MIN(ranked.count, most_rows); i++) {
            add_row(&sheet, locks->symbolizer, &ranked.items[i], json);
            has_estimates |= ranked.items[i].waits.is_estimate;
            has_unknowns |= !ranked.items[i].key.address;
        }
        if (table == tables && !ranked.count && !json)
            print_absence(out, locks);
        sheet_finish(&sheet, out, json, table->title, table->key);
        vec_deinit(&ranked);
    }
    if (has_estimates && !json)
        out_line(out, "Short waits were sampled, so counts and totals are estimates.");
    if (has_unknowns && !json)
        out_line(out, "A lock shown as - could not be identified while its waits lasted.");
}

#include "view/text/lock_view.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/printable.h"
#include "view/causes/words.h"
#include "view/sheet.h"

#define NOTABLE_SLEEP (100 * MILLISECOND)
#define HOLDERS_OF_A_LOCK 3
#define SMALLEST_HOLDER_PART 100   /* of the first lock's waits, in text */
#define MOST_ROWS_WITH_HOLDERS 100 /* of a table: each takes a pass over all waits */
#define WIDEST_PATH 60             /* a sheet cuts off the end of more */

static const struct sheet_column columns[] = {{"contended", "contended", SHEET_COUNT},
                                              {"total wait", "total_ns", SHEET_TIME},
                                              {"max wait", "max_ns", SHEET_TIME},
                                              {"avg wait", "mean_ns", SHEET_TIME},
                                              {"type", "type", SHEET_TEXT},
                                              {"lock", "lock", SHEET_TEXT},
                                              {"caller", "caller", SHEET_TEXT},
                                              {"line", "srcline", SHEET_TEXT},
                                              {"held or ended by", "", SHEET_TEXT},
                                              {NULL, "pid", SHEET_COUNT},
                                              {NULL, "estimated", SHEET_FLAG},
                                              {0}};

static const struct sheet_column holder_columns[] = {{"others waited", "waited_ns", SHEET_TIME},
                                                     {"share", "percent", SHEET_PERCENT},
                                                     {"lock", "lock", SHEET_TEXT},
                                                     {NULL, "type", SHEET_TEXT},
                                                     {NULL, "waiter", SHEET_TEXT},
                                                     {"thread", "comm", SHEET_TEXT},
                                                     {"tid", "tid", SHEET_COUNT},
                                                     {NULL, "pid", SHEET_COUNT},
                                                     {"doing", "doing", SHEET_TEXT},
                                                     {"in", "symbol", SHEET_TEXT},
                                                     {"line", "srcline", SHEET_TEXT},
                                                     {"called from", "caller", SHEET_TEXT},
                                                     {0}};

static const struct {
    enum lock_group group;
    bool by_site;
    const char *title, *key;
    const char *holders_title, *holders_key; /* with no title, only JSON has that table */
} tables[] = {{LOCKS_OF_USER, false, "Locks, each with the caller that waited longest", "locks",
               "Holders, and what they did while others waited", "holders"},
              {LOCKS_OF_USER, true, "Callers, each with the lock that it waited longest for",
               "callers", NULL, "holders_by_caller"},
              {LOCKS_OTHER_WAITS, false,
               "Conditions, joins and other futexes, which are not contention", "other_waits", NULL,
               "wakers"},
              {LOCKS_OF_KERNEL, true, "Kernel locks, by caller", "kernel_locks",
               "Holders of kernel locks", "kernel_holders"}};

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

static void add_function(struct sheet *sheet, const struct symbolizer *symbolizer, u32 frame)
{
    sheet_text(sheet, frame == NO_FRAME ? NULL : symbolizer_function(symbolizer, frame)->name);
}

static void add_site(struct sheet *sheet, const struct symbolizer *symbolizer, u32 frame)
{
    struct named_frame site =
        frame == NO_FRAME ? (struct named_frame){0} : symbolizer->frames.items[frame];
    AUTO_FREE char *line = site.file ? xasprintf("%s:%u", path_base(site.file), site.line) : NULL;
    add_function(sheet, symbolizer, frame);
    sheet_text(sheet, line);
}

static void add_holder(struct sheet *sheet, const struct symbolizer *symbolizer,
                       const struct lock_row *row, const struct culprit *holder, bool is_json)
{
    AUTO_FREE char *name = name_of(row, is_json);
    double waited = MIN(holder->time, (double)row->waits.total);
    sheet_number(sheet, waited);
    sheet_number(sheet, 100 * waited / (double)row->waits.total);
    if (name || is_json)
        sheet_text(sheet, name);
    else
        add_function(sheet, symbolizer, row->key.site);
    sheet_text(sheet, row->key.type);
    add_function(sheet, symbolizer, row->key.site);
    sheet_text(sheet, holder->comm);
    sheet_number(sheet, holder->tid);
    sheet_number(sheet, holder->pid);
    sheet_text(sheet, culprit_activity(holder));
    add_site(sheet, symbolizer, holder->frame);
    add_function(sheet, symbolizer, holder->callers.count ? holder->callers.items[0] : NO_FRAME);
}

static void add_row(struct sheet *sheet, const struct symbolizer *symbolizer,
                    const struct lock_row *row, const culprit_list *holders, bool is_json)
{
    AUTO_FREE char *name = name_of(row, is_json);
    sheet_number(sheet, row->waits.count);
    sheet_number(sheet, (double)row->waits.total);
    sheet_number(sheet, (double)row->waits.longest);
    sheet_number(sheet, (double)row->waits.total / row->waits.count);
    sheet_text(sheet, row->key.type);
    sheet_text(sheet, name);
    add_site(sheet, symbolizer, row->key.site);
    if (holders->count && holders->items[0].frame == NO_FRAME)
        sheet_text(sheet, holders->items[0].comm);
    else
        add_function(sheet, symbolizer, holders->count ? holders->items[0].frame : NO_FRAME);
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

void locks_print(struct out *out, struct json *json, struct holders *holders, enum lock_order order,
                 u64 most_rows)
{
    const struct locks *locks = holders->locks;
    bool has_estimates = false, has_unknowns = false;
    array_each (table, tables) {
        struct sheet sheet, of_holders;
        sheet_init(&sheet, columns);
        sheet_init(&of_holders, holder_columns);
        lock_rows ranked = {0};
        locks_rank(locks, table->group, table->by_site, order, &ranked);
        for (size_t i = 0; i < MIN(ranked.count, most_rows); i++) {
            const struct lock_row *row = &ranked.items[i];
            culprit_list found = {0};
            if (i < MOST_ROWS_WITH_HOLDERS)
                holders_find(holders, row, table->by_site, HOLDERS_OF_A_LOCK, &found);
            add_row(&sheet, locks->symbolizer, row, &found, json);
            vec_each (holder, &found)
                if (json || (table->holders_title && holder->time * SMALLEST_HOLDER_PART >
                                                         (double)ranked.items[0].waits.total))
                    add_holder(&of_holders, locks->symbolizer, row, holder, json);
            culprit_list_deinit(&found);
            has_estimates |= row->waits.is_estimate;
            has_unknowns |= !row->key.address && !row->is_of_script;
        }
        if (table == tables && !ranked.count && !json)
            print_absence(out, locks);
        sheet_finish(&sheet, out, json, table->title, table->key);
        sheet_finish(&of_holders, out, json, table->holders_title, table->holders_key);
        vec_deinit(&ranked);
    }
    if (has_estimates && !json)
        out_line(out, "Short waits were sampled, so counts and totals are estimates.");
    if (has_unknowns && !json)
        out_line(out, "A lock shown as - could not be identified while its waits lasted.");
}

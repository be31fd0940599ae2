#include "pipeline/record/file_series.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

#define HUNDREDTH (10 * MILLISECOND)

static char *name_at(const char *stem, u64 date)
{
    char text[32];
    struct tm parts;
    strftime(text, sizeof(text), "%Y%m%d%H%M%S",
             localtime_r(&(time_t){(time_t)(date / SECOND)}, &parts));
    return xasprintf("%s.%s%02u", stem, text, (unsigned)(date % SECOND / HUNDREDTH));
}

/* Files that end within a hundredth of a second get later names, so that none replaces another. */
static char *find_free_name(struct file_series *series, const char *stem)
{
    struct stat status;
    u64 now = clock_read(CLOCK_REALTIME);
    for (;;) {
        series->last_date = MAX(series->last_date + HUNDREDTH, now);
        AUTO_FREE char *name = name_at(stem, series->last_date);
        if (lstat(name, &status) != 0)
            return TAKE(name);
    }
}

struct error *file_series_add(struct file_series *series, const char *path, const char *stem,
                              u64 most)
{
    string_vec *names = &series->names;
    AUTO_FREE char *name = find_free_name(series, stem);
    if (rename(path, name) != 0)
        return error_remedy(error_new("cannot move %s to %s: %s", path, name, strerror(errno)),
                            "Choose another file with -o FILE.");
    vec_push(names, TAKE(name));
    if (names->count > MAX(most, 1)) {
        if (most)
            unlink(names->items[0]);
        free(names->items[0]);
        vec_remove(names, 0, 1);
    }
    return NULL;
}

void file_series_deinit(struct file_series *series)
{
    string_vec_deinit(&series->names);
}

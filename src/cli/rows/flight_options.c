#include "cli/rows/flight_options.h"

#include "base/text.h"

#define USUAL_KEPT_SIZE (512 * KIB)

static bool ends_in_one_of(const char *text, const char *letters)
{
    return *text && strchr(letters, text[strlen(text) - 1]);
}

static bool read_time(const char *text, u64 *time)
{
    if (!ends_in_one_of(text, "hd"))
        return ends_in_one_of(text, "sm") && text_to_duration(text, SECOND, time) && *time;
    AUTO_FREE char *number = xstrndup(text, strlen(text) - 1);
    return text_to_duration(number, SECOND * 3600 * (text_ends(text, "d") ? 24 : 1), time) && *time;
}

/* As in perf, 10M is a size and 10m a time. */
static struct error *set_switching(void *field, const char *value)
{
    struct output_plan *plan = field;
    plan->switches = true;
    if (!value || text_equal(value, "signal"))
        return NULL;
    if (ends_in_one_of(value, "BKMG") ? text_to_size(value, &plan->switch_size) && plan->switch_size
                                      : read_time(value, &plan->switch_time))
        return NULL;
    return option_expected("signal, a size with B, K, M or G, or a time with s, m, h or d");
}

static struct error *set_size(void *field, const char *value)
{
    return text_to_size(value, field) ? NULL : option_expected("a size such as 500K or 10M");
}

static struct error *set_most_files(void *field, const char *value)
{
    return text_to_u64(value, field) ? NULL : option_expected("a number of files");
}

static struct error *add_switch_events(void *field, const char *value)
{
    vec_push((string_vec *)field, xstrdup(value));
    return NULL;
}

#define PLAN(member) offsetof(struct output_plan, member)

const struct option flight_options[] = {
    {0, "overwrite", NULL, set_true, PLAN(keeps_latest),
     "keep only the latest samples, as many as -m has room for, and write them when a file ends",
     OPTION_NEWER},
    {0, "switch-output", "WHEN", set_switching, 0,
     "start a new file on SIGUSR2; also at a size such as 100M, or after a time such as 30s",
     OPTION_NEWER | OPTION_ATTACHED},
    {0, "switch-output-event", "EVENT,...", add_switch_events, PLAN(switch_events),
     "record this event too, and start a new file each time that it happens", OPTION_RARE},
    {0, "switch-max-files", "N", set_most_files, PLAN(most_files),
     "keep only the latest N of those files", OPTION_RARE},
    {0, "max-size", "SIZE", set_size, PLAN(most_size),
     "stop when the file is this large, before its names are added", OPTION_RARE},
    {0, "timestamp-filename", NULL, set_true, PLAN(has_timestamp),
     "add the time at which the file ends to its name", OPTION_RARE},
    {0},
};

/* The kernel's rings only pass the samples on, so -m is not for them. */
void flight_options_settle(struct record_request *request)
{
    struct output_plan *plan = &request->plan;
    u64 *ring_size = &request->sampling.ring_size;
    plan->switches |= plan->switch_events.count != 0;
    plan->has_timestamp |= plan->switches;
    if (plan->keeps_latest) {
        plan->kept_size = *ring_size ? *ring_size : USUAL_KEPT_SIZE;
        *ring_size = 0;
    }
}

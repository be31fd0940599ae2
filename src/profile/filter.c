#include "profile/filter.h"

#include "base/text.h"

struct context context_of(const struct thread *thread, const struct record *record)
{
    return (struct context){{thread->comm, record->pid, record->tid, record->cpu, record->event,
                             NULL, thread->process->cmdline, 0, 0, NULL, NULL}};
}

static int compare_ranges(const void *left, const void *right)
{
    return COMPARE(((const struct time_range *)left)->from,
                   ((const struct time_range *)right)->from);
}

void filter_add_time(struct sample_filter *filter, struct time_range range)
{
    size_t kept = 0;
    vec_each (other, &filter->times) {
        if (other->to < range.from || other->from > range.to)
            filter->times.items[kept++] = *other;
        else
            range = (struct time_range){MIN(range.from, other->from), MAX(range.to, other->to)};
    }
    filter->times.count = kept;
    vec_push(&filter->times, range);
    vec_sort(&filter->times, compare_ranges);
}

static u64 time_at(struct time_range whole, double percent)
{
    u64 length = whole.to - whole.from;
    double part = (double)length * percent / 100 + 0.5;
    return whole.from + (part < (double)length ? (u64)part : length);
}

void filter_place_percents(struct sample_filter *placed, const struct sample_filter *filter,
                           struct time_range whole)
{
    vec_each (percents, &filter->percents) {
        struct time_range range = {time_at(whole, percents->from), time_at(whole, percents->to)};
        range.to -= range.to > range.from && range.to != whole.to; /* that is the next slice's */
        filter_add_time(placed, range);
    }
}

bool filter_accepts_time(const struct sample_filter *filter, u64 time)
{
    vec_each (range, &filter->times)
        if (time >= range->from && time <= range->to)
            return true;
    return !filter->times.count;
}

bool filter_clip_sample(const struct sample_filter *filter, struct record *record,
                        struct clipped_intervals *clipped)
{
    const struct interval_list *whole = record->sample.intervals;
    u64 last = 0;
    if (!whole || !filter->times.count)
        return filter_accepts_time(filter, record->time);
    clipped->parts.count = record->sample.period = 0;
    vec_each (range, &filter->times) {
        vec_each (interval, whole) {
            struct interval part = interval_clip(*interval, range->from, range->to);
            if (!part.time)
                continue;
            vec_push(&clipped->parts, part);
            record->sample.period += part.time;
            last = range->to;
        }
    }
    clipped->list =
        (struct interval_list){whole->cause, clipped->parts.items, clipped->parts.count};
    record->sample.intervals = &clipped->list;
    record->time = MIN(record->time, last);
    return clipped->parts.count != 0;
}

const string_vec *filter_names_for(const struct sample_filter *filter, const char *key)
{
    return text_equal(key, "comm")     ? &filter->comms
           : text_equal(key, "dso")    ? &filter->dsos
           : text_equal(key, "symbol") ? &filter->symbols
                                       : NULL;
}

static bool allows_number(const i32_vec *list, i32 number)
{
    return !list->count || i32_vec_contains(list, number);
}

bool filter_accepts_context(const struct sample_filter *filter, const struct context *context)
{
    return (!filter->comms.count || string_vec_contains(&filter->comms, context->key.comm)) &&
           allows_number(&filter->pids, context->key.pid) &&
           allows_number(&filter->tids, context->key.tid) &&
           allows_number(&filter->cpus, context->key.cpu) &&
           allows_number(&filter->parallelisms, (i32)context->key.parallelism) &&
           (!filter->needs_parent || context->key.parent);
}

static bool allows_dso(const string_vec *dsos, const struct function *function)
{
    return !dsos->count || string_vec_contains(dsos, function->key.dso) ||
           (function->module && string_vec_contains(dsos, function->module->path));
}

static bool is_called(const struct function *function, const char *wanted)
{
    vec_each (each, &function->spellings)
        if (text_equal(each->raw, wanted) ||
            (text_starts(each->name, wanted) && strchr("(", each->name[strlen(wanted)])))
            return true;
    return text_equal(function->name, wanted);
}

bool filter_accepts_function(const struct sample_filter *filter, const struct function *function)
{
    if (!allows_dso(&filter->dsos, function) ||
        (filter->symbol_part && !strstr(function->name, filter->symbol_part)))
        return false;
    vec_each (symbol, &filter->symbols)
        if (is_called(function, *symbol))
            return true;
    return !filter->symbols.count;
}

void filter_deinit(struct sample_filter *filter)
{
    string_vec_deinit(&filter->comms);
    string_vec_deinit(&filter->dsos);
    string_vec_deinit(&filter->symbols);
    vec_deinit(&filter->pids);
    vec_deinit(&filter->tids);
    vec_deinit(&filter->cpus);
    vec_deinit(&filter->parallelisms);
    vec_deinit(&filter->times);
    vec_deinit(&filter->percents);
    string_vec_deinit(&filter->calls.names);
}

#include "view/report/thread_count_view.h"

#include <inttypes.h>

#include "base/printable.h"
#include "event/hybrid/parts.h"

#define ID_WIDTH 3

typedef VEC(struct thread_count) count_list;

static int compare_counts(const void *left, const void *right)
{
    const struct thread_count *a = left, *b = right;
    return a->key.pid != b->key.pid   ? COMPARE(a->key.pid, b->key.pid)
           : a->key.tid != b->key.tid ? COMPARE(a->key.tid, b->key.tid)
                                      : COMPARE(a->key.event, b->key.event);
}

static count_list list_counts(const struct thread_count_view *view)
{
    const struct sample_filter ids = {.pids = view->filter->pids, .tids = view->filter->tids};
    count_list list = {0};
    vec_each (count, view->counts)
        if (event_is_shown(&view->events->events.items[count->key.event]) &&
            filter_accepts_context(
                &ids, &(struct context){{.pid = count->key.pid, .tid = count->key.tid}}))
            vec_push(&list, *count);
    vec_sort(&list, compare_counts);
    return list;
}

static int width_of(u64 number)
{
    int digits = 1;
    for (; number >= 10; number /= 10)
        digits++;
    return digits;
}

struct widths {
    int pid, tid, name, config, count;
    int *by_event; /* 0 for one that has no counts */
};

static struct widths measure(const count_list *list, const struct evlist *events)
{
    struct widths widths = {ID_WIDTH,        ID_WIDTH,
                            strlen("Name"),  strlen("Raw"),
                            strlen("Count"), xzalloc(events->events.count + 1, sizeof(int))};
    vec_each (count, list) {
        const struct event *event = &events->events.items[count->key.event];
        int name = (int)printable_width(event->name), value = width_of(count->count);
        int *own = &widths.by_event[count->key.event];
        widths.pid = MAX(widths.pid, width_of((u32)count->key.pid));
        widths.tid = MAX(widths.tid, width_of((u32)count->key.tid));
        widths.name = MAX(widths.name, name);
        widths.config = MAX(widths.config, (67 - __builtin_clzll(event->attr.config | 1)) / 4);
        widths.count = MAX(widths.count, value);
        *own = MAX(*own, MAX(name, value));
    }
    return widths;
}

static void put_thread(buffer *line, const struct widths *widths, const struct thread_count *count)
{
    buffer_printf(line, "  %*d  %*d", widths->pid, count->key.pid, widths->tid, count->key.tid);
}

static void put_name(buffer *line, const char *name, int width)
{
    buffer_text(line, "  ");
    printable_put_padded(line, name, width);
}

static void print_raw(struct out *out, const count_list *list, const struct evlist *events,
                      const struct widths *widths)
{
    out_line(out, "  %*s  %*s  %*s", widths->name, "Name", widths->config, "Raw", widths->count,
             "Count");
    vec_each (count, list) {
        const struct event *event = &events->events.items[count->key.event];
        put_thread(&out->text, widths, count);
        put_name(&out->text, event->name, widths->name);
        out_line(out, "  %*llx  %*" PRIu64, widths->config, event->attr.config, widths->count,
                 count->count);
    }
}

static void print_by_thread(struct out *out, const count_list *list, const struct evlist *events,
                            const struct widths *widths)
{
    for (u32 event = 0; event < events->events.count; event++)
        if (widths->by_event[event])
            put_name(&out->text, events->events.items[event].name, widths->by_event[event]);
    out_newline(out);
    for (size_t next = 0; next < list->count;) {
        const struct thread_count *first = &list->items[next];
        put_thread(&out->text, widths, first);
        for (u32 event = 0; event < events->events.count; event++) {
            struct thread_count wanted = {.key = {first->key.pid, first->key.tid, event}};
            bool has_count = next < list->count && !compare_counts(&list->items[next], &wanted);
            if (widths->by_event[event])
                buffer_printf(&out->text, "  %*" PRIu64, widths->by_event[event],
                              has_count ? list->items[next].count : 0);
            next += has_count;
        }
        out_newline(out);
    }
}

void thread_counts_print_text(struct out *out, const struct thread_count_view *view, bool is_raw)
{
    count_list list = list_counts(view);
    struct widths widths = measure(&list, view->events);
    buffer_printf(&out->text, "# %*s  %*s", widths.pid, "PID", widths.tid, "TID");
    (is_raw ? print_raw : print_by_thread)(out, &list, view->events, &widths);
    free(widths.by_event);
    vec_deinit(&list);
}

void thread_counts_print_json(struct json *json, const struct thread_count_view *view)
{
    count_list list = list_counts(view);
    json_open(json, "thread_counts", '[');
    vec_each (count, &list) {
        json_open(json, NULL, '{');
        json_signed(json, "pid", count->key.pid);
        json_signed(json, "tid", count->key.tid);
        json_string(json, "event", view->events->events.items[count->key.event].name);
        json_integer(json, "count", count->count);
        json_close(json, '}');
    }
    json_close(json, ']');
    vec_deinit(&list);
}

#include "formats/calls_io.h"

#define END_NUMBERS 8

enum {
    FUNCTION_IS_DROPPED = 1,
    FUNCTION_IS_OF_TASKS = 2,
};

void call_packer_add(struct call_packer *packer, const struct call *call)
{
    buffer *body = &packer->body;
    if (!body->count)
        packer->last = (struct call){0};
    buffer_uleb(body, (u64)call->function * END_NUMBERS + call->how);
    buffer_sleb(body, (i64)call->pid - packer->last.pid);
    buffer_sleb(body, (i64)call->tid - packer->last.tid);
    buffer_uleb(body, call->caller);
    buffer_sleb(body, (i64)(call->start - packer->last.end));
    buffer_uleb(body, call_length(call));
    packer->last = *call;
}

void calls_keep(struct call_log *log, struct cursor body)
{
    buffer_uleb(&log->packed, cursor_left(&body));
    buffer_put(&log->packed, body.at, cursor_left(&body));
}

static bool unpack_chunk(const struct call_log *log, struct cursor body, call_list *calls)
{
    for (struct call call = {0}; cursor_left(&body);) {
        u64 kind = cursor_uleb(&body);
        call.pid = (i32)((u64)call.pid + (u64)cursor_sleb(&body));
        call.tid = (i32)((u64)call.tid + (u64)cursor_sleb(&body));
        u64 caller = cursor_uleb(&body);
        call.start = call.end + (u64)cursor_sleb(&body);
        call.end = call.start + cursor_uleb(&body);
        if (body.failed || call.end < call.start || call.end > INT64_MAX ||
            kind / END_NUMBERS >= log->functions.count || caller >= log->callers.count)
            return false;
        call.function = (u16)(kind / END_NUMBERS);
        call.how = (u8)MIN(kind % END_NUMBERS, CALL_UNSEEN);
        call.caller = (u32)caller;
        if (!log->functions.items[call.function].is_dropped)
            vec_push(calls, call);
    }
    return true;
}

bool calls_unpack(const struct call_log *log, call_list *calls)
{
    bool is_whole = true;
    for (struct cursor all = cursor_over(log->packed.items, log->packed.count, false);
         cursor_left(&all);)
        is_whole &= unpack_chunk(log, cursor_slice(&all, cursor_uleb(&all)), calls);
    return is_whole;
}

static void write_texts(buffer *body, const char *const *texts, size_t count)
{
    buffer_uleb(body, count);
    for (size_t i = 0; i < count; i++)
        buffer_string(body, texts[i]);
}

void probes_write(buffer *body, const struct call_log *log)
{
    buffer_uleb(body, log->method);
    buffer_uleb(body, BLIND_REASON_COUNT);
    array_each (time, log->blind)
        buffer_uleb(body, *time);
    buffer_uleb(body, log->functions.count);
    vec_each (function, &log->functions) {
        buffer_string(body, function->symbol);
        buffer_string(body, function->dso);
        buffer_uleb(body, function->cost);
        buffer_uleb(body, function->cost_inside);
        buffer_uleb(body, (function->is_dropped ? FUNCTION_IS_DROPPED : 0U) |
                              (function->is_of_tasks ? FUNCTION_IS_OF_TASKS : 0U));
    }
    write_texts(body, log->missing.items, log->missing.count);
    write_texts(body, log->warnings.items, log->warnings.count);
}

static const char *read_text(struct cursor *body, struct strpool *strings)
{
    return strpool_add(strings, cursor_string(body));
}

static struct timed_function read_function(struct cursor *body, struct strpool *strings)
{
    struct timed_function function = {.symbol = read_text(body, strings)};
    function.dso = read_text(body, strings);
    function.cost = cursor_uleb(body);
    function.cost_inside = cursor_uleb(body);
    u64 flags = cursor_uleb(body);
    function.is_dropped = flags & FUNCTION_IS_DROPPED;
    function.is_of_tasks = flags & FUNCTION_IS_OF_TASKS;
    return function;
}

bool probes_read(struct cursor *body, struct call_log *log, struct strpool *strings)
{
    log->method = cursor_uleb(body) == PROBES_BREAKPOINTS ? PROBES_BREAKPOINTS : PROBES_UPROBES;
    log->functions.count = log->missing.count = log->warnings.count = 0;
    memset(log->blind, 0, sizeof(log->blind));
    for (u64 reason = 0, count = cursor_uleb(body); reason < count && !body->failed; reason++)
        log->blind[reason < BLIND_REASON_COUNT ? reason : BLIND_LOST] += cursor_uleb(body);
    u64 functions = cursor_uleb(body);
    if (functions > MOST_TIMED_FUNCTIONS)
        return false;
    while (log->functions.count < functions)
        vec_push(&log->functions, read_function(body, strings));
    for (u64 left = cursor_uleb(body); left && !body->failed; left--)
        vec_push(&log->missing, read_text(body, strings));
    for (u64 left = cursor_uleb(body); left && !body->failed; left--)
        vec_push(&log->warnings, read_text(body, strings));
    return !body->failed;
}

void callers_write(buffer *body, const struct call_log *log, size_t first)
{
    buffer_uleb(body, first);
    for (size_t i = first; i < log->callers.count; i++) {
        buffer_string(body, log->callers.items[i].symbol);
        buffer_string(body, log->callers.items[i].file);
        buffer_uleb(body, log->callers.items[i].line);
        buffer_uleb(body, log->callers.items[i].address);
    }
}

bool callers_read(struct cursor *body, struct call_log *log, struct strpool *strings)
{
    for (u64 number = cursor_uleb(body); cursor_left(body); number++) {
        struct call_site site = {.symbol = read_text(body, strings)};
        site.file = read_text(body, strings);
        site.line = (u32)cursor_uleb(body);
        site.address = cursor_uleb(body);
        if (body->failed || number > log->callers.count)
            return false;
        vec_extend_to(&log->callers, number + 1);
        log->callers.items[number] = site;
    }
    return !body->failed;
}

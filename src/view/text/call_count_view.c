#include "view/text/call_count_view.h"

#include "base/clock.h"
#include "binary/demangle.h"
#include "view/sheet.h"

static void add_name(struct sheet *sheet, const struct call_counts *counts, u32 function,
                     bool demangles)
{
    const char *name =
        function == UINT32_MAX ? NULL : counts->functions.items[function].symbol->name;
    AUTO_FREE char *readable = name && demangles ? demangle(name) : NULL;
    sheet_text(sheet, readable ? readable : name);
}

static int compare_functions(const void *left, const void *right, void *context)
{
    const struct counted_function *all = context, *a = &all[*(const u32 *)left],
                                  *b = &all[*(const u32 *)right];
    return a->self != b->self     ? COMPARE(b->self, a->self)
           : a->calls != b->calls ? COMPARE(b->calls, a->calls)
                                  : COMPARE(a, b);
}

static int compare_calls(const void *left, const void *right, void *context)
{
    const struct counted_call *a = left, *b = right;
    return a->key.callee != b->key.callee
               ? compare_functions(&a->key.callee, &b->key.callee, context)
               : COMPARE(b->calls, a->calls);
}

static void print_flat(struct out *out, struct json *json, const struct call_counts *counts,
                       bool demangles)
{
    static const struct sheet_column columns[] = {{"share", "self", SHEET_PERCENT},
                                                  {"self", "self_ns", SHEET_TIME},
                                                  {"children", "children_ns", SHEET_TIME},
                                                  {"calls", "calls", SHEET_COUNT},
                                                  {"recursive", "recursive_calls", SHEET_COUNT},
                                                  {"function", "symbol", SHEET_TEXT},
                                                  {0}};
    struct sheet sheet;
    sheet_init(&sheet, columns);
    u32_vec order = {0};
    vec_each (function, &counts->functions)
        if (function->self > 0 || function->children > 0 || function->calls)
            vec_push(&order, (u32)(function - counts->functions.items));
    if (order.count)
        qsort_r(order.items, order.count, sizeof(u32), compare_functions, counts->functions.items);
    vec_each (index, &order) {
        const struct counted_function *function = &counts->functions.items[*index];
        sheet_number(&sheet, counts->seconds > 0 ? 100 * function->self / counts->seconds : 0);
        sheet_number(&sheet, function->self * SECOND);
        sheet_number(&sheet, function->children * SECOND);
        sheet_number(&sheet, (double)function->calls);
        sheet_number(&sheet, (double)function->recursive_calls);
        add_name(&sheet, counts, *index, demangles);
    }
    sheet_finish(&sheet, out, json, "Flat profile, of the time in the program's own code",
                 "functions");
    vec_deinit(&order);
}

void call_counts_print(struct out *out, struct json *json, const struct call_counts *counts,
                       bool demangles)
{
    static const struct sheet_column columns[] = {{"calls", "calls", SHEET_COUNT},
                                                  {"function", "symbol", SHEET_TEXT},
                                                  {"caller", "caller", SHEET_TEXT},
                                                  {0}};
    struct sheet sheet;
    sheet_init(&sheet, columns);
    VEC(struct counted_call) calls = {0};
    if (json)
        json_open(json, NULL, '{');
    print_flat(out, json, counts, demangles);
    vec_each (call, &counts->calls)
        vec_push(&calls, *call);
    if (calls.count)
        qsort_r(calls.items, calls.count, sizeof(*calls.items), compare_calls,
                counts->functions.items);
    vec_each (call, &calls) {
        sheet_number(&sheet, (double)call->calls);
        add_name(&sheet, counts, call->key.callee, demangles);
        add_name(&sheet, counts, call->key.caller, demangles);
    }
    sheet_finish(&sheet, out, json, "Callers", "callers");
    if (json)
        json_close(json, '}');
    vec_deinit(&calls);
}

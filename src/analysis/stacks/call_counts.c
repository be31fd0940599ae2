#include "analysis/stacks/call_counts.h"

#include <inttypes.h>

#include "base/file.h"
#include "binary/elf/debug_search.h"

#define OUTSIDE UINT32_MAX
/* glibc rounds the range outward to this. */
#define RANGE_UNIT 4

static u32 function_at(const struct call_counts *counts, u64 address)
{
    return (u32)vec_count_up_to(&counts->symbols.table.symbols, start, address) - 1;
}

/* The histogram ends where the program's code does. */
static bool fits_range(const struct elf_file *file, const struct gmon_histogram *histogram)
{
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);)
        if ((section.header.sh_flags & SHF_EXECINSTR) &&
            ALIGN_UP(section.header.sh_addr + section.header.sh_size, RANGE_UNIT) ==
                histogram->high)
            return true;
    return false;
}

/* An arc leads to just after a function's call of mcount. */
static bool fits_arc(const struct call_counts *counts, const struct gmon_arc *arc)
{
    struct code_reader code = elf_file_code(counts->program);
    struct instruction call;
    return function_at(counts, arc->to) != OUTSIDE &&
           counts->program->arch->call_before(&code, arc->to, &call);
}

static struct error *check_fit(const struct call_counts *counts, const struct gmon *gmon)
{
    const char *fault = NULL;
    vec_each (arc, &gmon->arcs)
        fault =
            fits_arc(counts, arc) ? fault : "it counts calls at places where the program has none";
    if (!fits_range(counts->program, vec_last(&gmon->histograms)))
        fault = "its histogram does not end where the program's code does";
    return fault ? error_remedy(
                       error_new("this gmon.out does not fit %s: %s", counts->program->path, fault),
                       "Give the very build that wrote it, or run this one again.")
                 : NULL;
}

/* A bin that two functions share is divided by their bytes. Like gprof, this takes the mean size of
 * a bin for its own, so shares can add up to a little over 100%. */
static void add_bin(struct call_counts *counts, double low, double high, double mean_size,
                    double seconds)
{
    const struct counted_function *end = counts->functions.items + counts->functions.count;
    u32 first = function_at(counts, (u64)low);
    counts->seconds += seconds;
    for (struct counted_function *function =
             counts->functions.items + (first == OUTSIDE ? 0 : first);
         function < end && (double)function->symbol->start < high; function++) {
        double from = MAX(low, (double)function->symbol->start),
               to = function + 1 < end ? MIN(high, (double)function[1].symbol->start) : high;
        function->self += to > from ? seconds * (to - from) / mean_size : 0;
    }
}

static void add_histogram(struct call_counts *counts, const struct gmon_histogram *histogram)
{
    struct cursor bins = histogram->bins;
    size_t count = cursor_left(&bins) / sizeof(u16);
    double halves = (double)((histogram->high - histogram->low) >> 1) / (double)count;
    for (size_t i = 0; i < count; i++) {
        u16 ticks = cursor_u16(&bins);
        if (ticks) /* glibc counts in steps of two bytes */
            add_bin(counts, (double)(histogram->low + 2 * (u64)(halves * (double)i)),
                    (double)(histogram->low + 2 * (u64)(halves * (double)(i + 1))), 2 * halves,
                    (double)ticks / histogram->rate);
    }
}

static void add_arc(struct call_counts *counts, const struct gmon_arc *arc)
{
    struct counted_call wanted = {
        .key = {function_at(counts, arc->to), function_at(counts, arc->from)}};
    struct counted_function *callee = &counts->functions.items[wanted.key.callee];
    *(wanted.key.caller == wanted.key.callee ? &callee->recursive_calls : &callee->calls) +=
        arc->count;
    table_get(&counts->calls, wanted.key)->calls += arc->count;
}

/* Tarjan's search finishes each circle after all that it calls. */
struct visit {
    u32 number, lowest, circle; /* 0 until known; a circle goes by its first function, plus one */
    u32_vec calls;
    double circle_time;
    u64 circle_calls;
};

struct search {
    struct call_counts *counts;
    struct visit *visits;
    u32_vec open;
    u32 visited;
};

static void close_circle(struct search *search, u32 root)
{
    struct call_counts *counts = search->counts;
    struct visit *visits = search->visits, *circle = &visits[root];
    size_t first = search->open.count;
    while (!circle->circle)
        visits[search->open.items[--first]].circle = root + 1;
    for (size_t i = first; i < search->open.count; i++) {
        struct counted_function *member = &counts->functions.items[search->open.items[i]];
        circle->circle_calls += member->calls + member->recursive_calls;
        vec_each (index, &visits[search->open.items[i]].calls) {
            const struct counted_call *call = &counts->calls.items[*index];
            const struct visit *other = &visits[visits[call->key.callee].circle - 1];
            if (other == circle)
                circle->circle_calls -= call->calls;
            else if (other->circle_calls)
                member->children +=
                    other->circle_time * (double)call->calls / (double)other->circle_calls;
        }
        circle->circle_time += member->self + member->children;
    }
    search->open.count = first;
}

static void visit(struct search *search, u32 function)
{
    struct visit *own = &search->visits[function];
    own->number = own->lowest = ++search->visited;
    vec_push(&search->open, function);
    vec_each (index, &own->calls) {
        u32 callee = search->counts->calls.items[*index].key.callee;
        if (!search->visits[callee].number)
            visit(search, callee);
        if (!search->visits[callee].circle)
            own->lowest = MIN(own->lowest, search->visits[callee].lowest);
    }
    if (own->lowest == own->number)
        close_circle(search, function);
}

static void share_time(struct call_counts *counts)
{
    struct search search = {.counts = counts,
                            .visits = xzalloc(counts->functions.count, sizeof(struct visit))};
    vec_each (call, &counts->calls)
        if (call->key.caller != OUTSIDE)
            vec_push(&search.visits[call->key.caller].calls, table_id(&counts->calls, call));
    for (u32 i = 0; i < counts->functions.count; i++)
        if (!search.visits[i].number)
            visit(&search, i);
    for (u32 i = 0; i < counts->functions.count; i++)
        vec_deinit(&search.visits[i].calls);
    vec_deinit(&search.open);
    free(search.visits);
}

struct error *call_counts_init(struct call_counts *counts, const struct gmon *gmon,
                               const char *program)
{
    counts->program = elf_file_open(file_open_confined(ROOT_OWN, program), program);
    if (!counts->program || !counts->program->arch)
        return error_remedy(error_new("%s is not a readable x86-64 or ARM64 program", program),
                            "Check the path given with --binary.");
    counts->debug =
        debug_file_find((struct search_site){&(struct debug_search){0}, ROOT_OWN}, counts->program);
    elf_symbols_add(&counts->symbols, counts->program);
    if (counts->debug)
        elf_symbols_add(&counts->symbols, counts->debug);
    if (!counts->debug && !elf_file_section(counts->program, ".symtab").handle)
        return error_remedy(error_new("%s is stripped", program),
                            "Give a copy that has its symbols.");
    elf_symbols_choose_names(&counts->symbols);
    TRY(check_fit(counts, gmon));
    vec_each (symbol, &counts->symbols.table.symbols)
        vec_push(&counts->functions, (struct counted_function){.symbol = symbol});
    vec_each (histogram, &gmon->histograms)
        add_histogram(counts, histogram);
    vec_each (arc, &gmon->arcs)
        add_arc(counts, arc);
    share_time(counts);
    return NULL;
}

void call_counts_deinit(struct call_counts *counts)
{
    elf_symbols_deinit(&counts->symbols);
    elf_file_close(counts->debug);
    elf_file_close(counts->program);
    vec_deinit(&counts->functions);
    table_deinit(&counts->calls);
}

#include "pipeline/trace/sample_teller.h"

#include <stdio.h>

#include "base/text.h"

static bool is_called(const struct event *event, const char *name)
{
    return text_starts(event->name, name) && strchr(":/", event->name[strlen(name)]);
}

static struct told_event classify(const struct sample_teller *teller, const struct event *event)
{
    const struct perf_event_attr *attr = &event->attr;
    if (attr->type == PERF_TYPE_SOFTWARE && (attr->sample_type & PERF_SAMPLE_ADDR))
        return (struct told_event){
            .kind = attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN   ? TRACED_MINOR_FAULT
                    : attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ ? TRACED_MAJOR_FAULT
                                                                    : TRACED_NOTHING};
    if (attr->type != PERF_TYPE_TRACEPOINT)
        return (struct told_event){0};
    bool is_entry = is_called(event, "raw_syscalls:sys_enter");
    struct told_event told = {
        is_entry ? TRACED_ENTRY : TRACED_RETURN, trace_formats_field(teller->formats, attr, "id"),
        trace_formats_field(teller->formats, attr, is_entry ? "args" : "ret")};
    if (!teller->setup.joins_calls || !(is_entry || is_called(event, "raw_syscalls:sys_exit")) ||
        !told.number.size || !told.values.size)
        told.kind = TRACED_TRACEPOINT;
    return told;
}

void sample_teller_init(struct sample_teller *teller, const struct sample_teller_setup *setup)
{
    *teller = (struct sample_teller){.setup = *setup,
                                     .formats = trace_formats_create(setup->tracing_data)};
    stack_names_init(&teller->stack, setup->machine);
    vec_each (event, &setup->events->events)
        vec_push(&teller->events, classify(teller, event));
}

void sample_teller_deinit(struct sample_teller *teller)
{
    stack_names_deinit(&teller->stack);
    trace_formats_destroy(teller->formats);
    vec_deinit(&teller->events);
    buffer_deinit(&teller->text);
}

/* A return from a signal's handler has lost its number. */
static u32 number_of(const struct sample_teller *teller, const struct told_event *told,
                     const struct sample *sample)
{
    u64 number = trace_field_number(told->number, sample);
    if ((i64)number == -1 && told->kind == TRACED_RETURN)
        return (u32)syscall_by_name("rt_sigreturn")->numbers[teller->setup.arch->syscall_column];
    return number < SYSCALL_LIMIT ? (u32)number : SYSCALL_OF_32_BIT_CODE - 1;
}

static void tell_call(const struct sample_teller *teller, const struct told_event *told,
                      const struct traced_sample *traced, const struct sample *sample)
{
    struct syscall_event event = {.step = told->kind == TRACED_ENTRY ? SYSCALL_ENTERED
                                                                     : SYSCALL_RETURNED,
                                  .time = traced->time,
                                  .pid = traced->pid,
                                  .tid = traced->tid,
                                  .cpu = traced->cpu,
                                  .number = number_of(teller, told, sample),
                                  .stack = traced->stack};
    snprintf(event.comm, COMM_SIZE, "%s", traced->comm);
    struct trace_field word = told->values;
    word.size /= SYSCALL_ARGUMENTS;
    for (size_t i = 0; i < SYSCALL_ARGUMENTS && told->kind == TRACED_ENTRY;
         i++, word.offset += word.size)
        event.arguments[i] = trace_field_number(word, sample);
    if (told->kind == TRACED_RETURN)
        event.result = (i64)trace_field_number(told->values, sample);
    teller->setup.sink.calls.add(teller->setup.sink.calls.context, &event);
}

static void describe_fault(struct sample_teller *teller, const struct thread *thread,
                           const struct record *record, struct traced_sample *fault)
{
    struct symbolizer *symbolizer = &teller->stack.symbolizer;
    u64 ip = record->sample.ip, address = record->sample.address;
    struct location_names names =
        symbolizer_name(symbolizer, locations_find(&teller->stack.locations, thread,
                                                   record_cpu_mode(record), ip, record->time));
    const struct function *function = symbolizer_function(symbolizer, names_own_frame(names));
    const struct map *map =
        machine_find_map(teller->setup.machine, thread, PERF_RECORD_MISC_USER, address);
    fault->is_in_kernel = record_cpu_mode(record) == PERF_RECORD_MISC_KERNEL;
    fault->code = function_has_name(function)
                      ? (struct traced_place){function->name, names.symbol_offset}
                      : (struct traced_place){NULL, ip};
    fault->data = map ? (struct traced_place){map->module->path, map_offset_of(map, address)}
                      : (struct traced_place){NULL, address};
}

void sample_teller_add(struct sample_teller *teller, const struct thread *thread,
                       const struct record *record)
{
    if (record->type != PERF_RECORD_SAMPLE || record->event >= teller->events.count)
        return;
    const struct told_event *told = &teller->events.items[record->event];
    const struct event *event = &teller->setup.events->events.items[record->event];
    struct traced_sample traced = {.kind = told->kind,
                                   .time = record->time,
                                   .pid = record->pid,
                                   .tid = record->tid,
                                   .cpu = record->cpu,
                                   .comm = thread->comm,
                                   .event = event->name};
    if (!told->kind)
        return;
    if ((event->attr.sample_type & PERF_SAMPLE_CALLCHAIN) && told->kind != TRACED_RETURN)
        traced.stack = stack_names_of(&teller->stack, thread, &event->attr, record);
    if (told->kind >= TRACED_ENTRY) {
        tell_call(teller, told, &traced, &record->sample);
        return;
    }
    teller->text.count = 0;
    if (told->kind != TRACED_TRACEPOINT)
        describe_fault(teller, thread, record, &traced);
    else if (!(teller->setup.prints_as_kernel ? trace_formats_print : trace_formats_list_fields)(
                 teller->formats, &event->attr, &record->sample, &teller->text))
        buffer_text(&teller->text, "[no format]");
    traced.fields = buffer_as_text(&teller->text);
    teller->setup.sink.add_sample(teller->setup.sink.calls.context, &traced);
}

#include "pipeline/trace/stack_names.h"

void stack_names_init(struct stack_names *stack, const struct machine *machine)
{
    *stack = (struct stack_names){0};
    locations_init(&stack->locations, machine);
    symbolizer_init(&stack->symbolizer, &stack->locations,
                    (struct symbolizer_setup){.inlines = true, .demangles = true});
}

void stack_names_deinit(struct stack_names *stack)
{
    symbolizer_deinit(&stack->symbolizer);
    locations_deinit(&stack->locations);
    vec_deinit(&stack->frames);
    vec_deinit(&stack->names);
}

static void add_name(struct stack_names *stack, u32 frame)
{
    const struct function *function = symbolizer_function(&stack->symbolizer, frame);
    vec_push(&stack->names, strpool_printf(&stack->symbolizer.strings, "%s (%s)", function->name,
                                           function->key.kind == FUNCTION_INLINED ? "inlined"
                                           : function->module ? function->module->path
                                                              : function->key.dso));
}

const char *const *stack_names_of(struct stack_names *stack, const struct thread *thread,
                                  const struct perf_event_attr *attr, const struct record *record)
{
    locations_of_stack(&stack->locations, thread, attr, record, &stack->frames);
    stack->names.count = 0;
    vec_each (frame, &stack->frames) {
        struct location_names names = symbolizer_name(&stack->symbolizer, frame->location);
        for (u32 i = 0; i < names.count; i++)
            add_name(stack, names.first + i);
    }
    if (walk_is_cut(record->sample.walk_end))
        vec_push(&stack->names, "[cut]");
    vec_push(&stack->names, NULL);
    return stack->names.items;
}

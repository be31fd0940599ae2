#include "event/kept_stack.h"

void kept_stack_set(struct kept_stack *stack, const struct sample *sample)
{
    kept_stack_clear(stack);
    vec_reserve(&stack->chain, sample->callchain.count);
    vec_reserve(&stack->frames, sample->frames.count);
    for (size_t i = 0; i < sample->callchain.count; i++)
        vec_push(&stack->chain, words_at(sample->callchain, i));
    vec_each (frame, &sample->frames)
        vec_push(&stack->frames, *frame);
    stack->walk_end = sample->walk_end;
}

void kept_stack_clear(struct kept_stack *stack)
{
    stack->chain.count = stack->frames.count = 0;
    stack->walk_end = WALK_NOT_DONE;
}

void kept_stack_deinit(struct kept_stack *stack)
{
    vec_deinit(&stack->chain);
    vec_deinit(&stack->frames);
}

void kept_stack_lend(const struct kept_stack *stack, struct record *record)
{
    record->type = PERF_RECORD_SAMPLE;
    record->misc = PERF_RECORD_MISC_USER;
    record->sample.ip = stack->chain.count > 1 ? stack->chain.items[1] : 0; /* after its marker */
    record->sample.callchain = words_of(&stack->chain);
    record->sample.frames = (struct walked_frames){stack->frames.items, stack->frames.count};
    record->sample.walk_end = stack->walk_end;
}

void kept_stack_lend_under(const struct kept_stack *stack, u64 label, u64_vec *scratch,
                           struct record *record)
{
    scratch->count = 0;
    vec_push(scratch, PERF_CONTEXT_KERNEL);
    vec_push(scratch, label);
    vec_each (address, &stack->chain)
        if (*address != PERF_CONTEXT_KERNEL)
            vec_push(scratch, *address);
    kept_stack_lend(stack, record);
    record->misc = PERF_RECORD_MISC_KERNEL;
    record->sample.ip = label;
    record->sample.callchain = words_of(scratch);
}

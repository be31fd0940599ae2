#include "pipeline/live/run_loop.h"

void run_loop_init(struct run_loop *loop, const struct run_loop_setup *setup)
{
    *loop = (struct run_loop){.setup = *setup};
}

void run_loop_deinit(struct run_loop *loop)
{
    vec_deinit(&loop->chores);
}

void run_loop_add(struct run_loop *loop, struct chore chore)
{
    vec_push(&loop->chores, chore);
}

static u64 due_time(const struct chore *chore)
{
    if (chore->next)
        return chore->next(chore->context);
    return !chore->is_wanted || chore->is_wanted(chore->context) ? chore->due : UINT64_MAX;
}

static void run_chore(struct chore *chore, u64 now)
{
    chore->run(chore->context, now);
    chore->due = chore->interval
                     ? chore->due + (1 + (now - chore->due) / chore->interval) * chore->interval
                     : UINT64_MAX;
}

bool run_loop_turn(struct run_loop *loop, int fd, u64 until)
{
    const struct run_loop_setup *setup = &loop->setup;
    struct live_source *source = setup->source;
    u64 source_due = source->ops->due ? source->ops->due(source) : UINT64_MAX;
    until = MIN(until, source_due);
    vec_each (chore, &loop->chores)
        until = MIN(until, due_time(chore));
    bool goes_on = setup->sleep(setup->context, source->fd, fd, until), wants_all = false;
    u64 now = clock_time(&setup->clock);
    vec_each (chore, &loop->chores)
        wants_all |= chore->needs_all_records && now >= due_time(chore);
    source->ops->pump(source, wants_all);
    setup->after_pump(setup->context);
    vec_each (chore, &loop->chores)
        if (goes_on && now >= due_time(chore))
            run_chore(chore, now);
    return goes_on;
}

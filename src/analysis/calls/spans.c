#include "analysis/calls/spans.h"

#include <math.h>

#define MOST_SPANS 500000
/* Samples that fall short of the running by more than both leave the rest unsampled. */
#define MOST_DEVIATIONS 3
#define MOST_SHORTFALL 0.1
#define LEAST_CAUGHT 0.1 /* of the waiting, if it is to stand for the rest */

struct gathering {
    struct span_account *account;
    const struct inquiry *inquiry;
    const struct span_rules *rules;
    double ran, caught, sampled;
};

static bool is_own(const struct gathering *gathering, u32 sample)
{
    return !gathering->rules->owns || gathering->rules->owns(gathering->rules->context, sample);
}

/* A wait for work that was merged with its neighbours lay beside the span, and not in it. */
static void add_wait(struct gathering *gathering, const struct span *span, u32 index, double time)
{
    const struct inquiry *inquiry = gathering->inquiry;
    struct span_account *account = gathering->account;
    const struct life_segment *wait =
        &inquiry->history->lives.items[span->life].segments.items[index];
    const struct place *place = inquiry_place(inquiry, inquiry->places.by_sample[wait->sample]);
    bool is_unseen = segment_is_unseen(inquiry->history, wait);
    bool is_merged = wait->time < wait->end - wait->start;
    if (gathering->rules->holds_idle && (is_unseen || (is_merged && place->is_idle))) {
        account->all -= time;
    } else if (is_merged && place->is_idle &&
               (wait->start < span->start || wait->end > span->end)) {
        gathering->ran += time;
    } else if (!is_own(gathering, wait->sample)) {
        account->unknown += time;
    } else if (is_unseen) {
        account->uncaught += time;
    } else {
        gathering->caught += time;
        vec_push(&account->waits, (struct charge){wait->sample, span->life, time});
        vec_push(&account->queue, (struct queued_wait){.wait = {wait->end, span->life, index}});
    }
}

static void add_states(struct gathering *gathering, const struct span *span)
{
    const struct life *life = &gathering->inquiry->history->lives.items[span->life];
    for (size_t i = life_count_before(life, span->end);
         i-- && life->segments.items[i].end > span->start;) {
        const struct life_segment *segment = &life->segments.items[i];
        double time = segment_time_within(segment, span->start, span->end);
        if (segment->state == STATE_RUNNING)
            gathering->ran += time;
        else if (segment->state == STATE_BLOCKED)
            add_wait(gathering, span, (u32)i, time);
        else if (gathering->rules->owns)
            gathering->account->unknown += time;
        else
            gathering->account->runnable += time;
    }
}

static void add_samples(struct gathering *gathering, const struct span *span)
{
    const struct history *history = gathering->inquiry->history;
    const struct life *life = &history->lives.items[span->life];
    for (size_t i = history_count_samples(history, life, span->start); i < life->samples.count;
         i++) {
        const struct history_sample *sample = &history->samples.items[life->samples.items[i]];
        if (sample->time > span->end)
            break;
        if (!is_own(gathering, life->samples.items[i]))
            continue;
        gathering->sampled += (double)sample->worth;
        vec_push(&gathering->account->work,
                 (struct charge){life->samples.items[i], span->life, (double)sample->worth});
    }
}

static void scale_charges(charge_list *charges, double factor)
{
    vec_each (charge, charges)
        charge->time *= factor;
}

/* Makes the samples add up to the running, and the caught waits to the waiting, where they can. */
static void fit(const struct gathering *gathering, double scale)
{
    struct span_account *account = gathering->account;
    double count = (double)account->work.count, ran = gathering->ran, sampled = gathering->sampled;
    double margin = MAX(MOST_SHORTFALL * ran, MOST_DEVIATIONS * sampled / sqrt(MAX(count, 1)));
    double work = sampled > 0 && ran - sampled <= margin ? ran : sampled;
    account->is_oversampled = sampled - ran > MAX(ran, margin);
    double waited = gathering->caught + account->uncaught;
    bool stands_for_all = gathering->caught > LEAST_CAUGHT * waited;
    *(gathering->rules->owns ? &account->unknown : &account->unsampled) += ran - work;
    scale_charges(&account->work, scale * work / MAX(sampled, 1));
    scale_charges(&account->waits, scale * (stands_for_all ? waited / gathering->caught : 1));
    account->worth = scale * work / MAX(count, 1);
    account->uncaught *= stands_for_all ? 0 : scale;
    account->all *= scale;
    account->runnable *= scale;
    account->unsampled *= scale;
    account->unknown *= scale;
}

void span_account_init(struct span_account *account, const struct inquiry *inquiry,
                       const span_list *spans, const struct span_rules *rules)
{
    struct gathering gathering = {account, inquiry, rules, 0, 0, 0};
    size_t stride = spans->count / MOST_SPANS + 1;
    *account = (struct span_account){0};
    for (size_t i = 0; i < spans->count; i += stride) {
        const struct span *span = &spans->items[i];
        account->all += (double)(span->end - span->start);
        if (span->life == NO_LIFE)
            continue;
        add_states(&gathering, span);
        add_samples(&gathering, span);
    }
    fit(&gathering, (double)stride);
}

void span_account_deinit(struct span_account *account)
{
    vec_deinit(&account->work);
    vec_deinit(&account->waits);
    vec_deinit(&account->queue);
}

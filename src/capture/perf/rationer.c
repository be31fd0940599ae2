#include "capture/perf/rationer.h"

#include <pthread.h>

#include "base/clock.h"

/* They stay off for so many times as long as it took to turn them off. */
#define REST_FOR_WORK 20

struct rationer {
    const struct event_set *events;
    pthread_t thread;
    pthread_mutex_t lock; /* over all below */
    pthread_cond_t has_news;
    bool allows, is_ending;
};

static void *ration(void *argument)
{
    struct rationer *rationer = argument;
    bool is_on = true;
    u64 rest_end = 0;
    pthread_mutex_lock(&rationer->lock);
    while (!rationer->is_ending) {
        u64 start = clock_now();
        struct timespec until = ns_to_timespec(rest_end);
        if (rationer->allows == is_on) {
            pthread_cond_wait(&rationer->has_news, &rationer->lock);
        } else if (!is_on && start < rest_end) {
            pthread_cond_timedwait(&rationer->has_news, &rationer->lock, &until);
        } else {
            pthread_mutex_unlock(&rationer->lock);
            event_set_ration(rationer->events, is_on = !is_on);
            rest_end = start + (clock_now() - start) * REST_FOR_WORK;
            pthread_mutex_lock(&rationer->lock);
        }
    }
    pthread_mutex_unlock(&rationer->lock);
    return NULL;
}

static void release(struct rationer *rationer)
{
    pthread_cond_destroy(&rationer->has_news);
    pthread_mutex_destroy(&rationer->lock);
    free(rationer);
}

struct rationer *rationer_create(const struct event_set *events)
{
    struct rationer *rationer = xzalloc(1, sizeof(*rationer));
    pthread_condattr_t monotonic;
    rationer->events = events;
    rationer->allows = true;
    pthread_mutex_init(&rationer->lock, NULL);
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&rationer->has_news, &monotonic);
    pthread_condattr_destroy(&monotonic);
    if (pthread_create(&rationer->thread, NULL, ration, rationer) != 0)
        release(TAKE(rationer));
    return rationer;
}

static void announce(struct rationer *rationer, bool *field, bool value)
{
    pthread_mutex_lock(&rationer->lock);
    *field = value;
    pthread_mutex_unlock(&rationer->lock);
    pthread_cond_signal(&rationer->has_news);
}

void rationer_destroy(struct rationer *rationer)
{
    if (!rationer)
        return;
    announce(rationer, &rationer->is_ending, true);
    pthread_join(rationer->thread, NULL);
    release(rationer);
}

void rationer_wish(struct rationer *rationer, bool allows)
{
    announce(rationer, &rationer->allows, allows);
}

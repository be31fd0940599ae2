#include "view/export/push.h"

#include <ctype.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>

#include "base/clock.h"
#include "base/text.h"
#include "view/export/retry.h"

#define MOST_QUEUED 64
#define MOST_QUEUED_BYTES (16 * MIB)
#define LAST_CHANCE (3 * SECOND)

struct parcel {
    buffer body;
    char *url;
};

struct pusher {
    char *url_start;
    struct http_client *client;
    pthread_t thread;
    atomic_bool gives_up;
    struct parcel in_hand; /* the thread's */

    pthread_mutex_t lock; /* for all below */
    pthread_cond_t change;
    VEC(struct parcel) queue;
    size_t queued_bytes;
    bool is_closing, is_done;
    struct push_totals totals;
    char *problem; /* the latest that has not been said */
};

static void put_escaped(buffer *url, const char *text)
{
    for (; *text; text++)
        buffer_printf(url, isalnum((u8)*text) || strchr("-._~", *text) ? "%c" : "%%%02X",
                      (u8)*text);
}

static char *start_of_urls(const struct push_settings *settings)
{
    AUTO_BUFFER name = {0};
    buffer url = {0};
    buffer_printf(&name, "%s{", settings->name);
    vec_each (label, &settings->labels)
        buffer_printf(&name, "%s%s", label == settings->labels.items ? "" : ",", *label);
    buffer_u8(&name, '}');
    buffer_text(&url, settings->url);
    url.count -= text_ends(settings->url, "/");
    buffer_text(&url, text_ends(buffer_as_text(&url), "/ingest") ? "?name=" : "/ingest?name=");
    put_escaped(&url, buffer_as_text(&name));
    return buffer_as_text(&url);
}

static struct parcel take_oldest(struct pusher *pusher)
{
    struct parcel oldest = pusher->queue.items[0];
    memmove(pusher->queue.items, pusher->queue.items + 1, --pusher->queue.count * sizeof(oldest));
    pusher->queued_bytes -= oldest.body.count;
    return oldest;
}

static void end_parcel(struct parcel parcel, u64 *count)
{
    ++*count;
    buffer_deinit(&parcel.body);
    free(parcel.url);
}

static bool wait_until(struct pusher *pusher, u64 time)
{
    struct timespec until = ns_to_timespec(time);
    return pthread_cond_timedwait(&pusher->change, &pusher->lock, &until) == 0;
}

/* These two are called with the lock, and give it up meanwhile. */
static struct attempt post(void *context)
{
    struct pusher *pusher = context;
    char *problem = NULL;
    bool was_closing = pusher->is_closing;
    pthread_mutex_unlock(&pusher->lock);
    long status = http_post(pusher->client, pusher->in_hand.url, &pusher->in_hand.body, &problem);
    pthread_mutex_lock(&pusher->lock);
    if (problem) {
        free(pusher->problem);
        pusher->problem = problem;
    }
    return (struct attempt){!problem, status, was_closing || pusher->gives_up};
}

static void pause_until(void *context, u64 time)
{
    struct pusher *pusher = context;
    while (!pusher->is_closing && wait_until(pusher, time))
        continue;
}

static void *push_main(void *argument)
{
    struct pusher *pusher = argument;
    pthread_mutex_lock(&pusher->lock);
    while (!pusher->gives_up && (pusher->queue.count || !pusher->is_closing)) {
        if (!pusher->queue.count) {
            pthread_cond_wait(&pusher->change, &pusher->lock);
            continue;
        }
        pusher->in_hand = take_oldest(pusher);
        bool is_sent = retry_run(&(struct retry){post, pause_until, pusher, SYSTEM_CLOCK});
        end_parcel(pusher->in_hand, is_sent ? &pusher->totals.sent : &pusher->totals.dropped);
    }
    pusher->is_done = true;
    pthread_cond_broadcast(&pusher->change);
    pthread_mutex_unlock(&pusher->lock);
    return NULL;
}

/* Signals are for the main thread. */
static int start_thread(struct pusher *pusher)
{
    pthread_condattr_t attributes;
    sigset_t all, before;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&pusher->change, &attributes);
    pthread_mutex_init(&pusher->lock, NULL);
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int cause = pthread_create(&pusher->thread, NULL, push_main, pusher);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return cause;
}

struct error *pusher_create(const struct push_settings *settings, struct pusher **result)
{
    AUTO_FREE struct pusher *pusher = xzalloc(1, sizeof(*pusher));
    struct http_settings http = settings->http;
    http.gives_up = &pusher->gives_up;
    struct error *error = http_client_create(&http, &pusher->client);
    int cause = error ? 0 : start_thread(pusher);
    if (error || cause) {
        http_client_destroy(pusher->client);
        return error ? error : error_new("cannot start a thread: %s", strerror(cause));
    }
    pusher->url_start = start_of_urls(settings);
    *result = TAKE(pusher);
    return NULL;
}

static void say_problem(char *problem, u64 dropped, const struct diag *diag)
{
    if (problem)
        diag_warn(diag, "cannot push: %s (%" PRIu64 " windows dropped so far)", problem, dropped);
    free(problem);
}

void pusher_add(struct pusher *pusher, buffer profile, u64 from, u64 until, const struct diag *diag)
{
    char *url = xasprintf("%s&from=%" PRIu64 "&until=%" PRIu64 "&format=pprof&spyName=ferv",
                          pusher->url_start, from / SECOND, MAX(until / SECOND, from / SECOND + 1));
    pthread_mutex_lock(&pusher->lock);
    while (pusher->queue.count && (pusher->queue.count >= MOST_QUEUED ||
                                   pusher->queued_bytes + profile.count > MOST_QUEUED_BYTES))
        end_parcel(take_oldest(pusher), &pusher->totals.dropped);
    vec_push(&pusher->queue, (struct parcel){profile, url});
    pusher->queued_bytes += profile.count;
    char *problem = TAKE(pusher->problem);
    u64 dropped = pusher->totals.dropped;
    pthread_cond_broadcast(&pusher->change);
    pthread_mutex_unlock(&pusher->lock);
    say_problem(problem, dropped, diag);
}

struct push_totals pusher_finish(struct pusher *pusher, const struct diag *diag)
{
    pthread_mutex_lock(&pusher->lock);
    pusher->is_closing = true;
    pthread_cond_broadcast(&pusher->change);
    for (u64 until = clock_now() + LAST_CHANCE; !pusher->is_done && wait_until(pusher, until);)
        continue;
    pusher->gives_up = true;
    pthread_mutex_unlock(&pusher->lock);
    pthread_join(pusher->thread, NULL);
    while (pusher->queue.count)
        end_parcel(take_oldest(pusher), &pusher->totals.dropped);
    struct push_totals totals = pusher->totals;
    say_problem(pusher->problem, totals.dropped, diag);
    http_client_destroy(pusher->client);
    vec_deinit(&pusher->queue);
    free(pusher->url_start);
    free(pusher);
    return totals;
}

#include "view/push/push.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

/* Of files that are held open, and so take their room even if they have been removed. */
#define MOST_UNREAD_BYTES (512 * MIB)

struct arrival {
    struct parcel parcel;
    int fd; /* of the recording that its parts are to be made from, or -1 */
    u64 size, time;
};

struct pusher {
    char *url_start;
    struct http_client *client;
    struct window_reader reader;
    pthread_t thread;
    atomic_bool gives_up;
    struct diag noter; /* fills `losses` */

    pthread_mutex_t lock; /* for all below; the thread has it unless it reads, sends or waits */
    pthread_cond_t change;
    VEC(struct arrival) arrivals;
    struct outbox outbox; /* only the thread changes what it holds */
    bool is_closing, is_reading, is_done;
    u64 last_progress;
    char *problem;     /* the latest that has not been said */
    string_vec losses; /* those that have not been said */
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

static void note_loss(void *context, UNUSED enum diag_level level, const char *text)
{
    vec_push(&((struct pusher *)context)->losses, xstrdup(text));
}

static void wait_until(struct pusher *pusher, u64 time)
{
    struct timespec until = ns_to_timespec(time);
    if (time == UINT64_MAX)
        pthread_cond_wait(&pusher->change, &pusher->lock);
    else
        pthread_cond_timedwait(&pusher->change, &pusher->lock, &until);
}

static struct arrival take_oldest(struct pusher *pusher)
{
    struct arrival oldest = pusher->arrivals.items[0];
    vec_remove(&pusher->arrivals, 0, 1);
    return oldest;
}

static void drop_oldest(struct pusher *pusher, const char *why)
{
    struct arrival oldest = take_oldest(pusher);
    fd_close(&oldest.fd);
    outbox_add_lost(&pusher->outbox, oldest.parcel, why);
}

static void send_part(struct pusher *pusher, const struct parcel_part *part)
{
    u64 from = part->from / SECOND;
    AUTO_FREE char *url =
        xasprintf("%s&from=%" PRIu64 "&until=%" PRIu64 "&format=pprof&spyName=ferv",
                  pusher->url_start, from, MAX(part->until / SECOND, from + 1));
    char *problem = NULL;
    pthread_mutex_unlock(&pusher->lock);
    long status = http_post(pusher->client, url, &part->body, &problem);
    pthread_mutex_lock(&pusher->lock);
    if (!problem) {
        pusher->last_progress = clock_now();
    } else if (pusher->gives_up) { /* libcurl's words for that would hide an earlier cause */
        free(problem);
    } else {
        free(pusher->problem);
        pusher->problem = problem;
    }
    outbox_answer(&pusher->outbox, status, clock_now());
}

static struct error *read_file(struct pusher *pusher, struct arrival *arrival)
{
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", arrival->fd);
    u64 start = clock_now();
    pusher->is_reading = true;
    pthread_mutex_unlock(&pusher->lock);
    struct error *error = pusher->reader.read(pusher->reader.context, path, &arrival->parcel);
    fd_close(&arrival->fd);
    pthread_mutex_lock(&pusher->lock);
    pusher->is_reading = false;
    /* That time is not the server's. */
    pusher->last_progress += clock_now() - MAX(start, pusher->last_progress);
    pthread_cond_broadcast(&pusher->change);
    return error;
}

static void take_arrival(struct pusher *pusher)
{
    struct arrival arrival = take_oldest(pusher);
    struct error *error = arrival.fd >= 0 ? read_file(pusher, &arrival) : NULL;
    if (error)
        outbox_add_lost(&pusher->outbox, arrival.parcel, error->message);
    else
        outbox_add(&pusher->outbox, arrival.parcel, arrival.time);
    error_destroy(error);
}

static void *push_main(void *argument)
{
    struct pusher *pusher = argument;
    pthread_mutex_lock(&pusher->lock);
    for (u64 due; !pusher->gives_up;) {
        if (pusher->is_closing)
            outbox_close(&pusher->outbox);
        const struct parcel_part *part = outbox_next(&pusher->outbox, clock_now(), &due);
        if (part)
            send_part(pusher, part);
        else if (pusher->arrivals.count)
            take_arrival(pusher);
        else if (due != UINT64_MAX || !pusher->is_closing)
            wait_until(pusher, due);
        else
            break;
    }
    pusher->is_done = true;
    pthread_cond_broadcast(&pusher->change);
    pthread_mutex_unlock(&pusher->lock);
    return NULL;
}

/* Signals are for the main thread, but for that of reading a mapped file that was cut. */
static int start_thread(struct pusher *pusher)
{
    pthread_condattr_t attributes;
    sigset_t all, before;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&pusher->change, &attributes);
    pthread_mutex_init(&pusher->lock, NULL);
    sigfillset(&all);
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int cause = pthread_create(&pusher->thread, NULL, push_main, pusher);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return cause;
}

struct error *pusher_create(const struct push_settings *settings, struct window_reader reader,
                            struct pusher **result)
{
    AUTO_FREE struct pusher *pusher = xzalloc(1, sizeof(*pusher));
    struct http_settings http = settings->http;
    http.gives_up = &pusher->gives_up;
    pusher->reader = reader;
    pusher->noter = (struct diag){.emit = note_loss, .context = pusher};
    outbox_init(&pusher->outbox, &pusher->noter);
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

static void say_problems(struct pusher *pusher, const struct diag *diag)
{
    pthread_mutex_lock(&pusher->lock);
    AUTO_FREE char *problem = TAKE(pusher->problem);
    string_vec losses = pusher->losses;
    pusher->losses = (string_vec){0};
    pthread_mutex_unlock(&pusher->lock);
    if (problem)
        diag_warn(diag, "cannot push: %s", problem);
    vec_each (loss, &losses)
        diag_warn(diag, "%s", *loss);
    string_vec_deinit(&losses);
}

static bool has_too_much_unread(const struct pusher *pusher)
{
    u64 bytes = 0;
    vec_each (arrival, &pusher->arrivals)
        bytes += arrival->size;
    return pusher->arrivals.count > OUTBOX_MOST_PARCELS || bytes > MOST_UNREAD_BYTES;
}

static void add(struct pusher *pusher, struct parcel parcel, int fd, u64 size)
{
    pthread_mutex_lock(&pusher->lock);
    vec_push(&pusher->arrivals, (struct arrival){parcel, fd, size, clock_now()});
    while (pusher->arrivals.count > 1 && has_too_much_unread(pusher))
        drop_oldest(pusher, OUTBOX_NO_ROOM);
    pthread_cond_broadcast(&pusher->change);
    pthread_mutex_unlock(&pusher->lock);
}

void pusher_add_file(struct pusher *pusher, const char *path, const struct diag *diag)
{
    struct parcel parcel = {.name = xstrdup(path_base(path))};
    struct stat status;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && fstat(fd, &status) == 0) {
        add(pusher, parcel, fd_take(&fd), (u64)status.st_size);
    } else {
        const char *why = strerror(errno);
        pthread_mutex_lock(&pusher->lock);
        outbox_add_lost(&pusher->outbox, parcel, why);
        pthread_mutex_unlock(&pusher->lock);
    }
    say_problems(pusher, diag);
}

void pusher_add_parcel(struct pusher *pusher, struct parcel parcel)
{
    add(pusher, parcel, -1, 0);
}

static void end_thread(struct pusher *pusher, u64 patience)
{
    pthread_mutex_lock(&pusher->lock);
    pusher->is_closing = true;
    pusher->last_progress = clock_now();
    pthread_cond_broadcast(&pusher->change);
    while (!pusher->is_done &&
           (pusher->is_reading || clock_now() < pusher->last_progress + patience))
        wait_until(pusher, pusher->is_reading ? UINT64_MAX : pusher->last_progress + patience);
    pusher->gives_up = true;
    pthread_cond_broadcast(&pusher->change);
    pthread_mutex_unlock(&pusher->lock);
    pthread_join(pusher->thread, NULL);
}

struct push_totals pusher_finish(struct pusher *pusher, u64 patience, const struct diag *diag)
{
    end_thread(pusher, patience);
    outbox_deinit(&pusher->outbox);
    while (pusher->arrivals.count)
        drop_oldest(pusher, OUTBOX_NO_TIME);
    struct push_totals totals = pusher->outbox.totals;
    say_problems(pusher, diag);
    http_client_destroy(pusher->client);
    vec_deinit(&pusher->arrivals);
    free(pusher->url_start);
    free(pusher);
    return totals;
}

#include "binary/elf/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/printable.h"
#include "base/text.h"

#define LIBRARY "libdebuginfod.so.1"
#define DEFAULT_PATIENCE (10 * SECOND)

typedef int progress_function(void *client, long done, long total);
typedef int find_function(void *client, const unsigned char *id, int size, char **path);

struct debuginfod {
    const struct diag *diag;
    void *library, *client;
    bool given_up;
    u64 patience; /* how long a server may send nothing */

    const char *label;
    long done;
    u64 last_progress;
    bool timed_out;
};

struct debuginfod *debuginfod_create(const struct diag *diag)
{
    const char *urls = getenv("DEBUGINFOD_URLS"), *timeout = getenv("DEBUGINFOD_TIMEOUT");
    if (!urls || !urls[strspn(urls, " ")])
        return NULL;
    struct debuginfod *server = xzalloc(1, sizeof(*server));
    server->diag = diag;
    if (!timeout || !text_to_duration(timeout, SECOND, &server->patience) || !server->patience)
        server->patience = DEFAULT_PATIENCE;
    return server;
}

void debuginfod_destroy(struct debuginfod *server)
{
    if (server && server->client)
        ((void (*)(void *))dlsym(server->library, "debuginfod_end"))(server->client);
    free(server);
}

static int on_progress(void *client, long done, long total)
{
    /* The library has room for a pointer of ours, but only the library can be asked for it. */
    void *(*get_user_data)(void *) = dlsym(RTLD_DEFAULT, "debuginfod_get_user_data");
    struct debuginfod *server = get_user_data(client);
    u64 now = clock_now();
    if (total > 0 && done != server->done) {
        server->done = done;
        server->last_progress = now;
    }
    if (total > 0)
        diag_progress(server->diag, "downloading debug information for %s: %s of %s", server->label,
                      printable_size((u64)done).text, printable_size((u64)total).text);
    else
        diag_progress(server->diag, "asking debuginfod for %s", server->label);
    server->timed_out = now - server->last_progress > server->patience;
    return server->timed_out || diag_cancelled(server->diag);
}

static bool connect_library(struct debuginfod *server)
{
    server->library = dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL | RTLD_NODELETE);
    void *(*begin)(void) = server->library ? dlsym(server->library, "debuginfod_begin") : NULL;
    void (*set_user_data)(void *, void *) = dlsym(RTLD_DEFAULT, "debuginfod_set_user_data");
    void (*set_progress)(void *, progress_function *) =
        dlsym(RTLD_DEFAULT, "debuginfod_set_progressfn");
    if (!begin || !set_user_data || !set_progress || !(server->client = begin())) {
        diag_warn(server->diag, "DEBUGINFOD_URLS is set, but " LIBRARY
                                " cannot be loaded: install libdebuginfod");
        return false;
    }
    set_user_data(server->client, server);
    set_progress(server->client, on_progress);
    return true;
}

int debuginfod_fetch(struct debuginfod *server, enum debuginfod_kind kind,
                     const struct build_id *id, const char *label, char **path)
{
    if (!server->client && !server->given_up)
        server->given_up = !connect_library(server);
    if (server->given_up || diag_cancelled(server->diag))
        return -1;
    find_function *find =
        dlsym(server->library, kind == DEBUGINFOD_BINARY ? "debuginfod_find_executable"
                                                         : "debuginfod_find_debuginfo");
    server->label = label;
    server->done = 0;
    server->last_progress = clock_now();
    int fd = find(server->client, id->bytes, id->size, path);
    diag_progress_done(server->diag);
    if (fd >= 0 || (fd == -ENOENT && !server->timed_out) || diag_cancelled(server->diag))
        return MAX(fd, -1);
    /* One wait for a dead server is enough. */
    server->given_up = true;
    diag_warn(server->diag, "debuginfod failed for %s (%s), and is not asked again", label,
              server->timed_out || fd == -ETIME ? "it timed out" : strerror(-fd));
    return -1;
}

/*
 * A cgroup's cpu.stat counts only what its own limit did, so each one up to the mount is read.
 *
 * The paths in /proc/PID/cgroup, and the roots of mounts in any mountinfo, are both given from the
 * reader's cgroup namespace. So the one starts with the other where a mount shows the cgroup, also
 * if both start with "/..". A container that ferv cannot see into may have such a mount of its own.
 */
#include "capture/cpu_quota.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define MOST_CGROUPS 256
#define LARGEST_FILE (4 * KIB)

/* Columns of mountinfo, and those that follow its " - ". */
enum {
    MOUNT_ROOT = 3,
    MOUNT_POINT = 4
};
enum {
    MOUNT_TYPE = 0,
    MOUNT_OPTIONS = 2
};

struct watched_cgroup {
    char *folder;
    int root; /* of that path; owned, unless it is ROOT_OWN */
    dev_t device;
    ino_t inode;
    bool is_version_1, is_in_use;
    struct throttling last; /* the kernel's totals */
    struct cpu_quota so_far;
};

static bool list_has(const char *list, const char *word)
{
    string_vec words = {0};
    text_split(&words, list, ",");
    bool has = string_vec_contains(&words, word);
    string_vec_deinit(&words);
    return has;
}

/* Lines are "ID:CONTROLLERS:PATH". A version 1 hierarchy takes the controller from the unified. */
static const char *find_path(char *memberships, bool *is_version_1)
{
    const char *unified = NULL;
    for (char *line; (line = text_next_line(&memberships));) {
        char *controllers = strchr(line, ':');
        char *path = controllers ? strchr(++controllers, ':') : NULL;
        if (!path)
            continue;
        *path++ = '\0';
        if ((*is_version_1 = list_has(controllers, "cpu")))
            return path;
        unified = *controllers ? unified : path;
    }
    return unified;
}

/* mountinfo has a space as \040. */
static char *unescape(char *text)
{
    char *to = text;
    for (const char *at = text; *at; to++) {
        bool is_escape = *at == '\\' && strspn(at + 1, "01234567") >= 3;
        *to = (char)(is_escape ? (at[1] - '0') * 64 + (at[2] - '0') * 8 + (at[3] - '0') : *at);
        at += is_escape ? 4 : 1;
    }
    *to = '\0';
    return text;
}

/* The rest of `path`, which is empty or starts with a slash; or NULL if it lies elsewhere. */
static const char *path_below(const char *path, const char *root)
{
    size_t length = text_equal(root, "/") ? 0 : strlen(root);
    if (strncmp(path, root, length) != 0)
        return NULL;
    const char *rest = path + length;
    if ((*rest && *rest != '/') || text_equal(rest, "/..") || text_starts(rest, "/../"))
        return NULL;
    return text_equal(rest, "/") ? "" : rest;
}

static bool mounts_controller(const char *description, bool is_version_1)
{
    string_vec columns = {0};
    text_split(&columns, description, " ");
    bool does = columns.count > MOUNT_OPTIONS &&
                text_equal(columns.items[MOUNT_TYPE], is_version_1 ? "cgroup" : "cgroup2") &&
                (!is_version_1 || list_has(columns.items[MOUNT_OPTIONS], "cpu"));
    string_vec_deinit(&columns);
    return does;
}

/* The mount that shows the most ancestors wins, unless a later one covers it. */
static void consider_mount(const char *line, const char *path, struct cgroup_place *place)
{
    const char *dash = strstr(line, " - ");
    string_vec columns = {0};
    if (dash && mounts_controller(dash + strlen(" - "), place->is_version_1))
        text_split(&columns, line, " ");
    if (columns.count > MOUNT_POINT) {
        const char *point = unescape(columns.items[MOUNT_POINT]);
        const char *rest = path_below(path, unescape(columns.items[MOUNT_ROOT]));
        if (place->folder && place->mount_length == strlen(point) &&
            text_starts(place->folder, point))
            free(TAKE(place->folder));
        if (rest &&
            (!place->folder || strlen(rest) > strlen(place->folder + place->mount_length))) {
            free(place->folder);
            place->folder = xasprintf("%s%s", point, rest);
            place->mount_length = strlen(point);
        }
    }
    string_vec_deinit(&columns);
}

bool cgroup_locate(const char *memberships, const char *mounts, struct cgroup_place *place)
{
    AUTO_FREE char *own_memberships = xstrdup(memberships);
    AUTO_FREE char *own_mounts = xstrdup(mounts);
    *place = (struct cgroup_place){0};
    const char *path = find_path(own_memberships, &place->is_version_1);
    char *rest = own_mounts;
    for (const char *line; path && (line = text_next_line(&rest));)
        consider_mount(line, path, place);
    return place->folder != NULL;
}

/* No limit is "max" in version 2, and -1 in version 1. */
u64 cgroup_parse_limit(const char *text)
{
    char *rest;
    if (*text < '1' || *text > '9')
        return 0;
    u64 quota = strtoull(text, &rest, 10), period = strtoull(rest, NULL, 10), scaled;
    if (!period || __builtin_mul_overflow(quota, 1000000, &scaled))
        return 0;
    return MAX(scaled / period, 1);
}

static bool parse_figure(const char *text, const char *key, u64 *figure)
{
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (text_starts(line, key) && line[strlen(key)] == ' ') {
            *figure = strtoull(line + strlen(key), NULL, 10);
            return true;
        }
    }
    return false;
}

bool cgroup_parse_throttling(const char *text, struct throttling *throttling)
{
    *throttling = (struct throttling){0};
    if (parse_figure(text, "throttled_usec", &throttling->time))
        throttling->time *= MICROSECOND;
    else if (!parse_figure(text, "throttled_time", &throttling->time))
        return false;
    return parse_figure(text, "nr_periods", &throttling->periods) &&
           parse_figure(text, "nr_throttled", &throttling->throttled_periods);
}

void quota_watch_init(struct quota_watch *watch, const char *proc)
{
    *watch =
        (struct quota_watch){.proc = proc, .own_mounts = file_read_text("%s/self/mountinfo", proc)};
}

static void cgroup_deinit(struct watched_cgroup *cgroup)
{
    free(cgroup->folder);
    fd_close(&cgroup->root);
}

void quota_watch_deinit(struct quota_watch *watch)
{
    vec_each (cgroup, &watch->cgroups)
        cgroup_deinit(cgroup);
    vec_deinit(&watch->cgroups);
    string_vec_deinit(&watch->memberships);
    free(watch->own_mounts);
}

static int open_file(const struct watched_cgroup *cgroup, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s", cgroup->folder, name);
    return file_open_confined(cgroup->root, path);
}

/* Appends it. */
static bool read_file(const struct watched_cgroup *cgroup, const char *name, buffer *text)
{
    AUTO_CLOSE int fd = open_file(cgroup, name);
    size_t size = fd < 0 ? 0 : file_read_at(fd, buffer_append(text, LARGEST_FILE), LARGEST_FILE, 0);
    text->count -= fd < 0 ? 0 : LARGEST_FILE - size;
    return size != 0;
}

static u64 read_limit(const struct watched_cgroup *cgroup)
{
    AUTO_BUFFER text = {0};
    if (!read_file(cgroup, cgroup->is_version_1 ? "cpu.cfs_quota_us" : "cpu.max", &text))
        return 0;
    if (cgroup->is_version_1) {
        buffer_u8(&text, ' ');
        read_file(cgroup, "cpu.cfs_period_us", &text);
    }
    return cgroup_parse_limit(buffer_as_text(&text));
}

static bool read_throttling(const struct watched_cgroup *cgroup, struct throttling *throttling)
{
    AUTO_BUFFER text = {0};
    return read_file(cgroup, "cpu.stat", &text) &&
           cgroup_parse_throttling(buffer_as_text(&text), throttling);
}

/* A total that has fallen is that of a new cgroup with the same name. */
static u64 increase(u64 before, u64 after)
{
    return after >= before ? after - before : after;
}

static void read_cgroup(struct watched_cgroup *cgroup)
{
    struct throttling now, *sum = &cgroup->so_far.throttling;
    u64 limit = read_limit(cgroup);
    if (!limit || !read_throttling(cgroup, &now))
        return;
    /* A limit that is changed later does not take the blame for an earlier one. */
    if (!sum->throttled_periods || now.throttled_periods != cgroup->last.throttled_periods)
        cgroup->so_far.limit = limit;
    sum->periods += increase(cgroup->last.periods, now.periods);
    sum->throttled_periods += increase(cgroup->last.throttled_periods, now.throttled_periods);
    sum->time += increase(cgroup->last.time, now.time);
    cgroup->last = now;
}

void quota_watch_read(struct quota_watch *watch)
{
    vec_each (cgroup, &watch->cgroups)
        read_cgroup(cgroup);
}

/* `wanted` is only lent. Two containers' cgroups may have one path, so a file tells them apart. */
static void follow_cgroup(struct quota_watch *watch, struct watched_cgroup wanted)
{
    AUTO_CLOSE int fd = open_file(&wanted, "cpu.stat");
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return;
    vec_each (cgroup, &watch->cgroups) {
        if (cgroup->device == status.st_dev && cgroup->inode == status.st_ino) {
            cgroup->is_in_use = true;
            return;
        }
    }
    if (watch->cgroups.count == MOST_CGROUPS)
        return;
    wanted.folder = xstrdup(wanted.folder);
    wanted.root = wanted.root == ROOT_OWN ? ROOT_OWN : fcntl(wanted.root, F_DUPFD_CLOEXEC, 0);
    wanted.device = status.st_dev;
    wanted.inode = status.st_ino;
    read_throttling(&wanted, &wanted.last);
    vec_push(&watch->cgroups, wanted);
}

static bool follow_through(struct quota_watch *watch, const char *memberships, const char *mounts,
                           int root)
{
    struct cgroup_place place;
    if (!mounts || !cgroup_locate(memberships, mounts, &place))
        return false;
    for (char *end = strchr(place.folder, '\0'); end;
         end = strrchr(place.folder + place.mount_length, '/')) {
        *end = '\0';
        follow_cgroup(watch, (struct watched_cgroup){.folder = place.folder,
                                                     .root = root,
                                                     .is_version_1 = place.is_version_1,
                                                     .is_in_use = true});
    }
    free(place.folder);
    return true;
}

void quota_watch_follow(struct quota_watch *watch, i32 pid)
{
    AUTO_FREE char *memberships = file_read_text("%s/%d/cgroup", watch->proc, pid);
    if (!memberships || string_vec_contains(&watch->memberships, memberships))
        return;
    vec_push(&watch->memberships, xstrdup(memberships));
    if (follow_through(watch, memberships, watch->own_mounts, ROOT_OWN))
        return;
    AUTO_FREE char *mounts = file_read_text("%s/%d/mountinfo", watch->proc, pid);
    AUTO_FREE char *link = xasprintf("%s/%d/root", watch->proc, pid);
    AUTO_CLOSE int root = open(link, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root >= 0)
        follow_through(watch, memberships, mounts, root);
}

static bool has_throttled(const struct cpu_quota *quota)
{
    return quota->throttling.throttled_periods || quota->throttling.time;
}

/* Of two equal limits, the one that held back for longer. */
static struct cpu_quota more_telling(struct cpu_quota a, struct cpu_quota b)
{
    if (!a.limit || !b.limit)
        return a.limit ? a : b;
    if (has_throttled(&a) != has_throttled(&b))
        return has_throttled(&a) ? a : b;
    return (a.limit != b.limit ? a.limit < b.limit : a.throttling.time >= b.throttling.time) ? a
                                                                                             : b;
}

void quota_watch_end_round(struct quota_watch *watch)
{
    size_t kept = 0;
    vec_each (cgroup, &watch->cgroups) {
        if (cgroup->is_in_use) {
            cgroup->is_in_use = false;
            watch->cgroups.items[kept++] = *cgroup;
        } else {
            watch->of_those_left = more_telling(watch->of_those_left, cgroup->so_far);
            cgroup_deinit(cgroup);
        }
    }
    watch->cgroups.count = kept;
    string_vec_deinit(&watch->memberships);
}

struct cpu_quota quota_watch_result(const struct quota_watch *watch)
{
    struct cpu_quota result = watch->of_those_left;
    vec_each (cgroup, &watch->cgroups)
        result = more_telling(result, cgroup->so_far);
    return result;
}

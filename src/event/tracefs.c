#include "event/tracefs.h"

#include <errno.h>
#include <fnmatch.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/capability.h"
#include "base/file.h"
#include "base/text.h"
#include "event/trace_formats.h"

/* From linux/mount.h, which clashes with some versions of glibc's headers. */
#define MOUNT_CLOSE_ON_EXEC 1
#define MOUNT_CREATE 6

#define USUAL_PLACE "/sys/kernel/tracing"

/*
 * Before Linux 5.2 a mount needs a place. A child makes it in a namespace of its own, and opens it
 * into the table of descriptors that the two share. The child sends no signal when it ends.
 */
static int mount_in_child(void)
{
    AUTO_CLOSE int fd = open("/", O_PATH | O_CLOEXEC);
    int status = 0;
    pid_t child = fd < 0 ? -1 : (pid_t)syscall(SYS_clone, CLONE_FILES | CLONE_NEWNS, 0, 0, 0, 0);
    if (!child) {
        bool is_mounted = mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
                          mount("none", USUAL_PLACE, "tracefs", 0, NULL) == 0;
        int opened = is_mounted ? open(USUAL_PLACE, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
        syscall(SYS_exit, opened < 0 || dup3(opened, fd, O_CLOEXEC) < 0 ? errno : close(opened));
    }
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, __WCLONE)) != child)
        return -1;
    errno = WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
    return errno ? -1 : fd_take(&fd);
}

static int mount_detached(void)
{
    AUTO_CLOSE int context = (int)syscall(SYS_fsopen, "tracefs", MOUNT_CLOSE_ON_EXEC);
    if (context < 0 && errno == ENOSYS)
        return mount_in_child();
    if (context < 0 || syscall(SYS_fsconfig, context, MOUNT_CREATE, NULL, NULL, 0) != 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, MOUNT_CLOSE_ON_EXEC, 0);
}

int tracefs_open(void)
{
    const char *places[] = {getenv("TRACEFS_PATH"), USUAL_PLACE, "/sys/kernel/debug/tracing"};
    array_each (place, places) {
        AUTO_CLOSE int fd = *place ? open(*place, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
        if (fd >= 0 && faccessat(fd, "events/header_page", R_OK, AT_EACCESS) == 0)
            return fd_take(&fd);
    }
    return mount_detached();
}

const char *tracefs_obstacle(int cause)
{
    return cause == ENODEV ? "this kernel has no tracefs" : "you may not read or mount tracefs";
}

const char *tracefs_remedy(int cause)
{
    if (cause == ENODEV)
        return "Use a kernel built with CONFIG_FTRACE.";
    return NAMING_CAPABILITY("Use sudo; or run with CAP_",
                             " after 'sudo mount -t tracefs -o "
                             "gid=GROUP,mode=750 none " USUAL_PLACE "'.");
}

static char *read_text(int tracefs, const char *path)
{
    return file_read_text("/proc/self/fd/%d/%s", tracefs, path);
}

static char *read_about(int tracefs, const char *name, const char *file)
{
    int length = (int)strcspn(name, ":");
    AUTO_FREE char *path = xasprintf("events/%.*s/%s/%s", length, name, name + length + 1, file);
    return name[length] && !strchr(name, '/') ? read_text(tracefs, path) : NULL;
}

bool tracefs_find_id(int tracefs, const char *name, u64 *id)
{
    AUTO_FREE char *text = read_about(tracefs, name, "id");
    return text && text_to_u64(text, id);
}

bool tracefs_documents(int tracefs, const char *words)
{
    AUTO_FREE char *manual = read_text(tracefs, "README");
    return manual && strstr(manual, words);
}

static void list_system(int tracefs, const char *system, const char *pattern, string_vec *names)
{
    string_vec events = {0};
    file_list(&events, "/proc/self/fd/%d/events/%s", tracefs, system);
    vec_each (event, &events)
        if (fnmatch(pattern, *event, 0) == 0 && !text_equal(*event, "enable") &&
            !text_equal(*event, "filter"))
            vec_push(names, xasprintf("%s:%s", system, *event));
    string_vec_deinit(&events);
}

void tracefs_list(int tracefs, const char *pattern, string_vec *names)
{
    size_t length = strcspn(pattern, ":");
    AUTO_FREE char *wanted = xstrndup(pattern, length);
    string_vec systems = {0};
    file_list(&systems, "/proc/self/fd/%d/events", tracefs);
    vec_each (system, &systems)
        if (fnmatch(wanted, *system, 0) == 0 && !text_equal(*system, "ftrace"))
            list_system(tracefs, *system, pattern[length] ? pattern + length + 1 : "*", names);
    string_vec_deinit(&systems);
}

/* Takes `text`, and gives it back the newline that reading took. */
static void put_text(buffer *data, char *text, size_t size_bytes)
{
    u64 size = text ? strlen(text) + 1 : 0;
    if (size_bytes == sizeof(u64))
        buffer_u64(data, size);
    else
        buffer_u32(data, (u32)size);
    buffer_printf(data, "%s%s", text ? text : "", text ? "\n" : "");
    free(text);
}

static void put_header(buffer *data, int tracefs)
{
    buffer_put(data, TRACING_DATA_MAGIC, strlen(TRACING_DATA_MAGIC));
    buffer_string(data, "0.6");
    buffer_u8(data, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    buffer_u8(data, sizeof(long));
    buffer_u32(data, (u32)sysconf(_SC_PAGESIZE));
    buffer_string(data, "header_page");
    put_text(data, read_text(tracefs, "events/header_page"), sizeof(u64));
    buffer_string(data, "header_event");
    put_text(data, read_text(tracefs, "events/header_event"), sizeof(u64));
    buffer_u32(data, 0); /* formats of ftrace's own */
}

/*
 * The kernel prints a probe's short numbers with %d, for which libtraceevent extends no sign. Takes
 * `format`, and gives them %hd or %hhd.
 */
static char *keep_signs(char *format, const char *field, const char *length)
{
    for (const char *at = format; (at = strstr(at, field));) {
        at += strlen(field);
        AUTO_FREE char *use = xasprintf(" %.*s=%%d", (int)strcspn(at, ";"), at);
        const char *found = strstr(at, use), *end = found ? found + strlen(use) - 1 : NULL;
        if (!found)
            continue;
        AUTO_FREE char *old = format;
        format = xasprintf("%.*s%s%s", (int)(end - old), old, length, end);
        at = format + (at - old);
    }
    return format;
}

/* As a system of one event. A marker goes by its own name, and not by that of ferv's probe. */
static void put_format(buffer *data, int tracefs, const struct event *event)
{
    AUTO_FREE char *own = xstrndup(event->name, event->stem);
    const char *defined = event->tracepoint ? event->tracepoint : own;
    bool is_marker = event->on_demand == DEMAND_MARKER;
    const char *shown = is_marker ? own : defined;
    char *format = read_about(tracefs, defined, "format");
    if (is_marker && format) {
        AUTO_FREE char *original = format;
        format = xasprintf("name: %s%s", strchr(own, ':') + 1, strchrnul(original, '\n'));
    }
    if (format && strstr(format, " __probe_"))
        format = keep_signs(keep_signs(format, "field:s16 ", "h"), "field:s8 ", "hh");
    buffer_put(data, shown, strcspn(shown, ":"));
    buffer_u8(data, 0);
    buffer_u32(data, 1);
    put_text(data, format, sizeof(u64));
}

void tracefs_describe(const struct evlist *events, buffer *data)
{
    u32 count = 0;
    vec_each (event, &events->events)
        count += event->attr.type == PERF_TYPE_TRACEPOINT;
    if (!count)
        return;
    AUTO_CLOSE int tracefs = tracefs_open();
    put_header(data, tracefs);
    buffer_u32(data, count);
    vec_each (event, &events->events)
        if (event->attr.type == PERF_TYPE_TRACEPOINT)
            put_format(data, tracefs, event);
    buffer_u32(data, 0); /* kallsyms */
    put_text(data, read_text(tracefs, "printk_formats"), sizeof(u32));
    buffer_u64(data, 0); /* command names */
}

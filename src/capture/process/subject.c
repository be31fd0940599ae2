#include "capture/process/subject.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "base/embed.h"
#include "base/file.h"
#include "base/text.h"

EMBED(subject_bytes, "ferv-subject");

static bool write_program(int fd)
{
    return fd >= 0 && file_write_all(fd, subject_bytes,
                                     (uintptr_t)subject_bytes_end - (uintptr_t)subject_bytes);
}

struct error *subject_unpack(struct subject_program *subject, const char *folder)
{
    *subject = (struct subject_program){.path = xasprintf("%s/ferv-subject", folder),
                                        .results = xasprintf("%s/results", folder),
                                        .memory = -1};
    AUTO_CLOSE int fd = open(subject->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
    bool is_ready = write_program(fd);
    if (is_ready && access(subject->path, X_OK) != 0) /* the folder is mounted with noexec */
        is_ready = write_program(subject->memory = memfd_create("ferv-subject", 0));
    return is_ready ? NULL
                    : error_remedy(
                          error_new("cannot write a program to %s: %s", folder, strerror(errno)),
                          "Set TMPDIR to a folder in which you may write and run one.");
}

static void forget_run(struct subject_program *subject)
{
    vec_each (figure, &subject->figures)
        free(figure->name);
    vec_deinit(&subject->figures);
    string_vec_deinit(&subject->command);
    unlink(subject->results);
}

void subject_remove(struct subject_program *subject)
{
    forget_run(subject);
    unlink(subject->path);
    fd_close(&subject->memory);
    free(subject->path);
    free(subject->results);
}

/* The tarball's ferv is run by a loader of its own, as the machine's C library may be too old. */
static void add_own_loader(string_vec *command)
{
    char *loader = getauxval(AT_BASE) ? NULL : realpath("/proc/self/exe", NULL);
    if (!loader)
        return;
    vec_push(command, loader);
    vec_push(command, xstrdup("--library-path"));
    vec_push(command, path_folder(loader));
}

char *const *subject_command(struct subject_program *subject, const char *part, const i32_vec *cpus)
{
    string_vec *command = &subject->command;
    forget_run(subject);
    add_own_loader(command);
    vec_push(command, subject->memory < 0 ? xstrdup(subject->path)
                                          : xasprintf("/proc/self/fd/%d", subject->memory));
    vec_push(command, xstrdup(part));
    vec_push(command, xstrdup(subject->results));
    vec_each (cpu, cpus)
        vec_push(command, xasprintf("%d", *cpu));
    vec_push(command, NULL);
    return command->items;
}

void subject_read_figures(struct subject_program *subject)
{
    AUTO_FREE char *text = file_read_text("%s", subject->results);
    string_vec words = {0};
    u64 tid, value;
    text_split(&words, text ? text : "", " \n");
    for (size_t i = 0; i + 2 < words.count; i += 3)
        if (text_to_u64(words.items[i + 1], &tid) && text_to_u64(words.items[i + 2], &value))
            vec_push(&subject->figures,
                     (struct subject_figure){xstrdup(words.items[i]), (i32)tid, value});
    string_vec_deinit(&words);
}

u64 subject_figure(const struct subject_program *subject, const char *name)
{
    u64 sum = 0;
    vec_each (figure, &subject->figures)
        sum += text_equal(figure->name, name) ? figure->value : 0;
    return sum;
}

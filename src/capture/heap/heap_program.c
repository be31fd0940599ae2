#include "capture/heap/heap_program.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/util.h"

#define MOST_INTERPRETERS 4
#define MOST_DYNAMIC_ENTRIES 512

/* The ELF header of whatever this is linked into. */
extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));

union head {
    Elf64_Ehdr elf;
    char text[256];
};

static bool read_at(int fd, void *bytes, size_t size, u64 offset)
{
    return syscall(SYS_pread64, fd, bytes, size, offset) == (long)size;
}

static bool find_segment(int fd, const Elf64_Ehdr *header, u32 type, Elf64_Phdr *segment)
{
    for (u64 i = 0; i < header->e_phnum; i++)
        if (read_at(fd, segment, sizeof(*segment), header->e_phoff + i * sizeof(*segment)) &&
            segment->p_type == type)
            return true;
    return false;
}

/* The value of the first entry with this tag, or 0. */
static u64 dynamic_value(int fd, const Elf64_Phdr *dynamic, i64 tag)
{
    Elf64_Dyn entries[32];
    u64 size = MIN(dynamic->p_filesz, MOST_DYNAMIC_ENTRIES * sizeof(Elf64_Dyn));
    for (u64 at = 0; at < size; at += sizeof(entries)) {
        size_t part = MIN(size - at, sizeof(entries));
        if (!read_at(fd, entries, part, dynamic->p_offset + at))
            return 0;
        for (size_t i = 0; i < part / sizeof(*entries); i++)
            if (entries[i].d_tag == tag)
                return entries[i].d_un.d_val;
    }
    return 0;
}

/* Its runtime is always the first library, as it starts nowhere else. */
static bool needs_asan(int fd, const Elf64_Ehdr *header, const Elf64_Phdr *dynamic)
{
    Elf64_Phdr first;
    char name[24];
    return find_segment(fd, header, PT_LOAD, &first) &&
           read_at(fd, name, sizeof(name),
                   dynamic_value(fd, dynamic, DT_STRTAB) - first.p_vaddr + first.p_offset +
                       dynamic_value(fd, dynamic, DT_NEEDED)) &&
           (strncmp(name, "libasan.", 8) == 0 || strncmp(name, "libclang_rt.asan", 16) == 0);
}

/* The loader then ignores what is to be preloaded. */
static bool gains_privilege(int fd)
{
    struct stat status;
    if (syscall(SYS_fstat, fd, &status) != 0)
        return false;
    long uid = syscall(SYS_getuid), gid = syscall(SYS_getgid);
    return (status.st_mode & S_ISUID ? status.st_uid : syscall(SYS_geteuid)) != uid ||
           (status.st_mode & S_ISGID ? status.st_gid : syscall(SYS_getegid)) != gid ||
           (uid && syscall(SYS_fgetxattr, fd, "security.capability", NULL, 0L) > 0);
}

static void judge_elf(int fd, const Elf64_Ehdr *header, struct heap_program *program)
{
    Elf64_Phdr dynamic, interpreter;
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != __ehdr_start.e_machine)
        program->obstacle = OBSTACLE_OTHER_MACHINE;
    else if (!find_segment(fd, header, PT_DYNAMIC, &dynamic) ||
             (!find_segment(fd, header, PT_INTERP, &interpreter) &&
              !dynamic_value(fd, &dynamic, DT_SONAME))) /* which the loader itself has */
        program->obstacle = OBSTACLE_STATIC;
    else if (gains_privilege(fd))
        program->obstacle = OBSTACLE_PRIVILEGED;
    else
        program->needs_asan = needs_asan(fd, header, &dynamic);
}

/* Cuts it out in place. NULL if this is no script. */
static const char *interpreter_of(char *text)
{
    if (strncmp(text, "#!", 2) != 0)
        return NULL;
    char *start = text + 2;
    while (*start == ' ' || *start == '\t')
        start++;
    char *end = start;
    while (*end && *end != ' ' && *end != '\t' && *end != '\n')
        end++;
    *end = 0;
    return start;
}

static bool is_runnable(int folder, const char *path)
{
    struct stat status;
    return syscall(SYS_newfstatat, folder, path, &status, 0) == 0 && S_ISREG(status.st_mode) &&
           syscall(SYS_faccessat, folder, path, X_OK) == 0;
}

struct heap_program heap_program_judge(int folder, const char *path)
{
    struct heap_program program = {.exists = is_runnable(folder, path)};
    union head head;
    for (int depth = 0; program.exists && path && depth <= MOST_INTERPRETERS; depth++) {
        int fd = (int)syscall(SYS_openat, depth ? AT_FDCWD : folder, path,
                              O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (fd < 0) {
            program.obstacle = OBSTACLE_UNREADABLE;
            break;
        }
        head = (union head){.text = ""};
        syscall(SYS_pread64, fd, &head, sizeof(head) - 1, 0L);
        if (strncmp(head.text, ELFMAG, SELFMAG) == 0)
            judge_elf(fd, &head.elf, &program);
        syscall(SYS_close, fd);
        path = interpreter_of(head.text);
    }
    return program;
}

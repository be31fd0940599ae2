/* Made-up sysfs trees, for hardware that no test machine has. */
#pragma once

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "event/parse.h"
#include "unit.h"

#define INTEL_CORE(name, type)                                                                     \
    name "/type=" type, name "/format/event=config:0-7", name "/format/umask=config:8-15",         \
        name "/format/inv=config:23", name "/format/ldlat=config1:0-15",                           \
        name "/events/mem-loads=event=0xcd,umask=0x1,ldlat=3",                                     \
        name "/events/mem-stores=event=0xd0,umask=0x82",                                           \
        name "/events/topdown-retiring=event=0x00,umask=0x80",                                     \
        name "/events/topdown-bad-spec=event=0x00,umask=0x81",                                     \
        name "/events/topdown-fe-bound=event=0x00,umask=0x82",                                     \
        name "/events/topdown-be-bound=event=0x00,umask=0x83"

#define MEMORY_CONTROLLER(name, type)                                                              \
    name "/type=" type, name "/cpumask=0", name "/format/event=config:0-7,32-35",                  \
        name "/events/cas_count_read=event=0x104", name "/events/cas_count_read.scale=0.5",        \
        name "/events/cas_count_read.unit=MiB"

#define INTEL_SERVER                                                                               \
    INTEL_CORE("cpu", "4"), "cpu/events/slots=event=0x00,umask=0x4",                               \
        MEMORY_CONTROLLER("uncore_imc_0", "13"), MEMORY_CONTROLLER("uncore_imc_1", "14")

/* The types are those of a recording from an Alder Lake. */
#define INTEL_HYBRID                                                                               \
    INTEL_CORE("cpu_core", "4"), "cpu_core/cpus=0-3", INTEL_CORE("cpu_atom", "7"),                 \
        "cpu_atom/cpus=4-11"

#define use_machine(...) make_machine((const char *const[]){__VA_ARGS__, NULL})

static inline int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int kind,
                               UNUSED struct FTW *place)
{
    return remove(path);
}

static inline void remove_machine(void)
{
    const char *root = getenv("SYSFS_PATH");
    if (root && strstr(root, "/ferv-sysfs-"))
        nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* Each file is "PATH=CONTENTS". */
static inline void make_machine(const char *const *files)
{
    char root[] = "/tmp/ferv-sysfs-XXXXXX";
    remove_machine();
    assert_non_null(mkdtemp(root));
    setenv("SYSFS_PATH", root, 1);
    atexit(remove_machine);
    for (; *files; files++) {
        int length = (int)strcspn(*files, "=");
        AUTO_FREE char *path = xasprintf("%s/bus/event_source/devices/%.*s", root, length, *files);
        for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
            *slash = '\0';
            mkdir(path, 0700);
        }
        AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT, 0600);
        assert_true(dprintf(fd, "%s\n", *files + length + 1) > 0);
    }
}

static inline struct evlist parsed(const char *text)
{
    struct evlist list = {0};
    assert_succeeds(evlist_parse(&list, text));
    return list;
}

#include "cli/rows/probe_rows.h"

const struct option probe_rows[] = {
    MOOT(0, "demangle-kernel", NULL, "the kernel's names stay as a probe must spell them"),
    LACKING('k', "vmlinux", "FILE",
            "ferv takes the kernel's functions from /proc/kallsyms, and reads none of its lines or "
            "variables. Leave it out, and fetch $arg1, $retval or registers."),
    LACKING(0, "bootconfig", NULL,
            "ferv writes definitions only as tracefs takes them. Use -D alone."),
    LACKING(0, "cache", NULL,
            "ferv keeps no cache of probes, and reads markers from their files. Use 'ferv list "
            "sdt', or -D to keep a definition."),
    LACKING(0, "externs", NULL,
            "-V lists only a function's own variables. A probe can still name a global one of the "
            "same source file."),
    LACKING(0, "range", NULL,
            "-V says only what exists at one place. Give it FUNCTION:LINE for another."),
    {0},
};

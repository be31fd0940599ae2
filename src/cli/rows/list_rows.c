#include "cli/rows/list_rows.h"

const struct option list_rows[] = {
    ALWAYS('v', "long-desc", NULL, "descriptions are printed whole"),
    ALWAYS(0, "details", NULL, "an event from sysfs is described by its terms"),
    ALWAYS(0, "deprecated", NULL, "no event is hidden for its age"),
    MOOT(0, "debug", NULL, "there is no log to print"),
    LACKING(0, "cputype", "KIND",
            "ferv lists the events of all kinds of core together. Give a pattern, such as "
            "'cpu_atom/*'."),
    {0},
};

#include "cli/rows/list_rows.h"

const struct option list_rows[] = {
    ALWAYS('v', "long-desc", NULL, "descriptions are printed whole"),
    ALWAYS(0, "deprecated", NULL, "no event is hidden for its age"),
    MOOT(0, "debug", NULL, "there is no log to print"),
    {0},
};

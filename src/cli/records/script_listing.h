/* What `script` does when no script is named: it prints samples, and the records that are asked
 * for. */
#pragma once

#include "cli/records/dumping.h"
#include "view/text/script.h"

/* Which records to print among the samples. */
struct shown_records {
    bool tasks, maps, switches, losses, namespaces, cgroups, rounds, programs, pokes;
};

struct script_listing {
    struct script_style style;
    struct shown_records shown;
    struct dump_settings dump;
    u64 address_range;
    bool writes_each_event; /* to a file of its own */
    bool only_checks_order;
};

struct error *reading_list_samples(struct reading *reading,
                                   const struct script_listing *listing) MUST_CHECK;

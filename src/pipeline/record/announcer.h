/*
 * Lets a recording start in the middle of a stream. Just before a process's first sample, it makes
 * up the records that describe the process from what the machine knows. It drops all about others.
 */
#pragma once

#include "capture/process/snapshot.h"
#include "machine/machine.h"

/* Set the first two and leave the rest zero. */
struct announcer {
    struct machine *machine;
    struct record_sink sink;
    struct idmap processes, threads; /* those that the sink has been told of */
};

void announcer_start(struct announcer *announcer);
/* Each record of the stream, after the machine has applied it. */
void announcer_add(struct announcer *announcer, struct record *record);
void announcer_deinit(struct announcer *announcer);

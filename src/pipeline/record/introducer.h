/*
 * Lets a recording start in the middle of a stream. Just before a process's first sample, it makes
 * up the records that describe the process from what the machine knows. It drops all about others.
 */
#pragma once

#include "machine/machine.h"

struct introducer {
    struct machine *machine;
    struct record_sink sink;
    struct idmap processes, threads; /* those that the sink has been told of */
};

/* Gives the sink the kernel, and the labels of waits, at once. */
void introducer_init(struct introducer *introducer, struct machine *machine,
                     const struct record_sink *sink);
void introducer_deinit(struct introducer *introducer);

/* For a sink that will get the whole stream from `time` on: gives it all that the machine knows. */
void introduce_machine(struct machine *machine, u64 time, const struct record_sink *sink);

/* Each record of the stream, after the machine has applied it. */
void introducer_add(struct introducer *introducer, struct record *record);

/*
 * What each process's descriptors stand for. By the time that an event is read, /proc may show
 * another file under the same number, so the calls that open and close them are followed instead.
 */
#pragma once

#include "base/idmap.h"
#include "base/strpool.h"
#include "capture/syscall_event.h"

/* A zeroed one is empty. */
struct descriptors {
    struct idmap processes; /* by pid */
    struct idmap unborn;    /* by task: the tables that new ones will start with */
    struct strpool names;
};

/* For a process that is there before the trace: takes what /proc shows. */
void descriptors_add_process(struct descriptors *all, i32 pid, i32 as_pid);
/* Whether descriptors_follow() must see this call. */
bool descriptors_depend_on(const struct syscall *call);
/* `entry` is a fork, or a call that has returned `result`. */
void descriptors_follow(struct descriptors *all, const struct syscall *call,
                        const struct syscall_event *entry, i64 result);
/* NULL if unknown. */
const char *descriptors_name(struct descriptors *all, const struct syscall_event *event, i32 fd);
void descriptors_deinit(struct descriptors *all);

/*
 * Makes calls of probes' hits. It only decides.
 *
 * A call is known by its frame: the stack pointer from before the call instruction, which is the
 * same at the entry, at a return, at a tail jump and at the return site. That pairs them through
 * recursion and coroutines, and a new call in the same frame shows that the last one was unwound.
 * Go moves its stacks, so there a call is known by its goroutine and return address.
 */
#pragma once

#include "base/idmap.h"
#include "event/calls.h"

/* Where one place has several, they come in this order. */
enum probe_role {
    PROBE_SITE,
    PROBE_ENTRY,
    PROBE_INNER_ENTRY, /* see `struct found_function` */
    PROBE_THROW, /* the start of an exception, a longjmp or a panic; it is of no one function */
    PROBE_CATCH, /* nor is this: it is called by the function that catches */
    PROBE_JUMP,
    PROBE_RETURN,
};

struct function_traits {
    bool is_of_tasks;
    bool loops_to_entry;
    bool has_all_exits; /* probed: its returns, and its jumps */
};

struct call_event {
    enum probe_role role;
    u16 function;
    struct function_traits traits;
    i32 pid, tid;
    u64 time, frame, return_address, goroutine;
    u32 caller;
    bool has_site_probe; /* at its return address, by now */
};

struct pairing {
    void (*add)(void *context, const struct call *call);
    void *context;
    struct idmap open;   /* calls, by what they are known by */
    struct idmap newest; /* of those, by thread or goroutine */
};

void pairing_init(struct pairing *pairing, void (*add)(void *context, const struct call *call),
                  void *context);
/* Drops the calls that are open. */
void pairing_deinit(struct pairing *pairing);

/* In order of time. */
void pairing_add(struct pairing *pairing, const struct call_event *event);
/* The thread has ended, or runs another program. */
void pairing_end_thread(struct pairing *pairing, i32 pid, i32 tid, u64 time);
/* Ends all calls. Unless `is_final`, hits will be missed, and so their ends are unseen. */
void pairing_end_all(struct pairing *pairing, u64 time, bool is_final);

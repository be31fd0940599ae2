/* The distinct places in code that samples refer to, each with a number. */
#pragma once

#include "event/record.h"
#include "machine/machine.h"

/* Stands where a stack was cut. It has a name, but no `struct location`. */
#define LOCATION_CUT UINT32_MAX

struct location {
    struct {
        u64 offset; /* the address itself where there is no module */
        u64 time;   /* in JIT code, when the function that was there appeared */
        u32 module;
        u16 cpu_mode;
        u16 is_tail_call; /* its function had jumped away, and ferv has restored it */
    } key;
    struct module *module; /* may be NULL */
    u32 last_entry;        /* a hint for the profile that adds samples here */
    bool is_interruption;  /* its caller did not call it, but was interrupted */
};

struct stack_frame {
    u32 location;
    bool is_return; /* the location is the byte before the address that was recorded */
};

typedef VEC(struct stack_frame) stack_frames;

struct locations {
    const struct machine *machine;
    TABLE(struct location) all;
};

void locations_init(struct locations *locations, const struct machine *machine);
void locations_deinit(struct locations *locations);

u32 locations_find(struct locations *locations, const struct thread *thread, unsigned cpu_mode,
                   u64 address, u64 time);
/* A made-up function in a made-up module, for a row that no code stands for. */
u32 locations_of_label(struct locations *locations, struct module_set *modules, const char *name,
                       const char *module_name, u32 wait_code);
/* Replaces `frames` with the sample's stack, from the leaf up. */
void locations_of_stack(struct locations *locations, const struct thread *thread,
                        const struct perf_event_attr *attr, const struct record *record,
                        stack_frames *frames);

/* The places that have probes, and which of the target's processes have been given them. */
#pragma once

#include "capture/probes/prober.h"
#include "machine/machine.h"
#include "pipeline/calls/pairing.h"

struct probe_duty {
    enum probe_role role;
    u16 function;
};

struct probe_place {
    struct {
        u64 module, offset;
    } key;
    VEC(struct probe_duty) duties; /* by role */
    u64 cost;                      /* of a hit, in nanoseconds */
    u64 since; /* from when it has counted; 0 before that, or if it was refused */
};

struct armed_trigger {
    u64 trigger, since, lease;
    bool is_inherited;
};

struct probed_process {
    i32 pid;
    VEC(struct armed_trigger) armed;
    u64_vec loads; /* where it has mapped files since they have had places, the latest last */
};

struct probe_layout {
    struct prober *prober;
    const struct machine *machine;
    const struct target *target;
    TABLE(struct probe_place) places;
    size_t settled;   /* the places before this have been set, or refused */
    u64_vec triggers; /* of uprobes */
    struct idmap processes;
    u64 leases;
    bool has_bereft; /* processes, which had inherited what was taken from another */
    bool is_resting; /* no probe is set */
};

/* All must outlive it. It rests at first. */
void probe_layout_init(struct probe_layout *layout, struct prober *prober,
                       const struct machine *machine, const struct target *target);
void probe_layout_deinit(struct probe_layout *layout);

/* Follows the target's processes. Returns whether the record's needs probe_layout_arm(). */
bool probe_layout_apply(struct probe_layout *layout, const struct record *record);

/* The module has an image, with an architecture. */
void probe_layout_add(struct probe_layout *layout, const struct module *module, u64 offset,
                      struct probe_duty duty);
/* Sets those that were added, in all processes. Returns an errno, and they are then left out. */
int probe_layout_settle(struct probe_layout *layout);
/* Gives a process all that it lacks. `*count` grows by the entries among them. Returns an errno. */
int probe_layout_arm(struct probe_layout *layout, i32 pid, size_t *count);

void probe_layout_rest(struct probe_layout *layout);
/* Returns an errno. */
int probe_layout_wake(struct probe_layout *layout);
/* Takes out all probes, and forgets their places. */
void probe_layout_clear(struct probe_layout *layout);

const struct probe_place *probe_layout_find(const struct probe_layout *layout,
                                            const struct module *module, u64 offset);
/* How many more places the process can have. */
size_t probe_layout_room(const struct probe_layout *layout, const struct process *process);

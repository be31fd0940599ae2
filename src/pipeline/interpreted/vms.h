/* Has virtual machines guide the walks of live samples, and adds what else they know. */
#pragma once

#include "capture/live_source.h"
#include "machine/machine.h"

struct frame_guide;
struct vms;

/* `arch` may be NULL. `names` takes the records that name threads, unless it is zeroed. */
struct vms *vms_create(struct machine *machine, const struct arch *arch, const struct diag *diag,
                       const struct record_sink *names);
void vms_destroy(struct vms *vms);

/* Any record but a sample, after the machine has applied it. */
void vms_apply(struct vms *vms, const struct record *record);
/* For a sample that is about to be walked. NULL unless its process runs one. */
struct frame_guide *vms_find_guide(struct vms *vms, struct process *process,
                                   const struct record *record, struct code_reader memory);
/* After a walk with that guide. The new stack lasts until the next call. */
void vms_finish_walk(struct vms *vms, struct frame_guide *guide, struct record *record,
                     enum stack_reach reach);
/* For a sample whose stack ferv does not walk: names the generated code that it is in. */
void vms_name_code(struct vms *vms, const struct record *record, struct code_reader memory);

/*
 * A recording has an interpreter's native frames beside the frames that it runs. This decides which
 * of them a reader sees, by rewriting each sample before any view has it:
 *
 *     main  PyEval_EvalCode  <module>  work  _PyEval_EvalFrameDefault  PyObject_Malloc
 *                            <module>  work
 *
 * The interpreter's own frames go, and their time is that of the frame above them. Those of other
 * binaries stay. A stack with no interpreted frame is left as it is.
 */
#pragma once

#include "machine/machine.h"

/* A zeroed one folds. */
struct folder {
    bool shows_native; /* then only what is not known to belong together is taken apart */
    u64_vec chain;
    walked_frame_vec frames;
};

/* The sample's stack lasts until the next call. */
void folder_apply(struct folder *folder, const struct machine *machine, const struct thread *thread,
                  struct record *record);
void folder_deinit(struct folder *folder);

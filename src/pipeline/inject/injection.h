/*
 * What other tools need added to a recording: build ids, and a file for each function that was
 * compiled or interpreted at run time.
 */
#pragma once

#include "formats/inject/amended_copy.h"
#include "pipeline/replay/replay.h"

struct injection_request {
    bool with_build_ids, with_unsampled; /* the second is of all that was mapped */
    const char *jit_folder;              /* absolute; NULL to write no functions */
};

/* Reads all the samples. The strings that `amendments` get are the recording's. */
struct error *injection_prepare(struct replay *replay, const struct injection_request *request,
                                struct amendments *amendments) MUST_CHECK;

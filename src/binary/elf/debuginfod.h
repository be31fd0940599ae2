/* Downloads by build id. libdebuginfod brings libcurl with it, so it is loaded on first use. */
#pragma once

#include "base/build_id.h"
#include "base/diag.h"

enum debuginfod_kind {
    DEBUGINFOD_DEBUG_FILE,
    DEBUGINFOD_BINARY,
};

/* NULL unless DEBUGINFOD_URLS names a server. */
struct debuginfod *debuginfod_create(const struct diag *diag);
void debuginfod_destroy(struct debuginfod *server);

/* Returns a descriptor and the path of the cached file, or -1. `label` is for the user. */
int debuginfod_fetch(struct debuginfod *server, enum debuginfod_kind kind,
                     const struct build_id *id, const char *label, char **path);

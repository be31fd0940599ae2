/* What can feed a live stream in place of the kernel's rings. */
#pragma once

#include "base/error.h"
#include "capture/process/supervisor.h"
#include "capture/sampling.h"

struct live_stream;
struct live_source;

struct live_source_ops {
    /* The command is held before its exec. */
    struct error *(*open)(struct live_source *source, const struct sampling *sampling,
                          struct supervisor *supervisor);
    void (*pump)(struct live_source *source);
    /* Passes on the rest. */
    void (*stop)(struct live_source *source);
    /* After the supervisor has finished. */
    void (*destroy)(struct live_source *source);
};

/* The first member of each kind of source. */
struct live_source {
    const struct live_source_ops *ops;
    struct live_stream *stream; /* NULL unless that is open */
    int fd;                     /* readable when there is something to pump */
};

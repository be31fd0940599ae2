/* The terminal browser. One set of views serves `report`, `annotate` and `top`. */
#pragma once

#include "view/listing/listing.h"
#include "view/report/columns.h"

/* How a profile that is still being taken changes. */
struct live_feed {
    /* Works until `fd` is readable or `until` has come. Returns false when the target has ended. */
    bool (*wait)(void *context, int fd, u64 until);
    /* Ages the profile and adds the new samples; or with `zeroes`, empties it. */
    void (*update)(void *context, bool zeroes);
    void (*freeze)(void *context, bool is_frozen);
    /*
     * Asks for wall time in place of running, or the reverse. Returns why that cannot be; or NULL,
     * and the browser then ends, to be run again on the new profile.
     */
    const char *(*switch_time)(void *context);
    void *context;
    u64 delay;
    bool is_wall_time;
};

struct browser_input {
    const char *title;
    struct annotator *annotator; /* which also has the profile, its names and its events */
    struct listing_style listing_style;
    const struct report_options *report; /* for the view of functions */
    const struct report_style *style;    /* the same: its figures and the text of its cells */
    bool shows_callees;
    bool starts_open;           /* the first row is expanded */
    const site_list *sites;     /* if not NULL, it opens on these */
    const string_vec *warnings; /* may grow while it runs */
    struct live_feed *live;     /* NULL for a recording */
    bool has_colour;
};

/* Sets `*has_run`, which stays false if the terminal cannot be used. */
struct error *browser_run(const struct browser_input *input, bool *has_run) MUST_CHECK;

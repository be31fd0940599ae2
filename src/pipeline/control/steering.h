/* Turns a recording's events on and off: by the commands of --control, and at the times of -D. */
#pragma once

#include "pipeline/control/regions.h"

struct steering_setup {
    struct regions *regions;
    struct control_channel *channel;
    void (*snapshot)(void *context); /* it is done by the time that this returns */
    void *context;
};

struct steering {
    struct steering_setup setup;
    size_t next_turn; /* among the request's */
    bool owes_ack;    /* of a stop: for its owner to give, once sampling has ended */
};

void steering_init(struct steering *steering, const struct steering_setup *setup);

/* When there is next something to do, even if the channel is silent. */
u64 steering_due(const struct steering *steering);
/* Between the turns of the run loop. */
void steering_work(struct steering *steering);

/* --control and -D -1, for the commands that another program can steer. */
#pragma once

#include "capture/control/control_channel.h"
#include "cli/options.h"

option_setter set_control; /* const char *, for control_open() */
option_setter set_delay;   /* u64 nanoseconds, or DELAY_UNTIL_ENABLED for -1 */

// clang-format off
#define CONTROL_OPTION(offset)                                                                     \
    {0, "control", "CHANNEL", set_control, offset,                                                 \
     "take commands such as enable and disable from fifo:CTL[,ACK] or fd:N[,N], and answer each "  \
     "on the second", OPTION_NEWER}
// clang-format on

/*
 * perf's --control: another program writes commands to a FIFO or a descriptor, and may wait for
 * each to be acknowledged on a second one.
 *
 *     supervisor_wait_for_either(supervisor, fd, control_fd(&channel), until);
 *     for (struct control_command command; control_next(&channel, &command); control_ack(&channel))
 *         obey(&command);
 */
#pragma once

#include "base/diag.h"
#include "base/error.h"

/* As a delay: start with the events disabled, and wait to be told. Never add it to a time. */
#define DELAY_UNTIL_ENABLED UINT64_MAX

#define CONTROL_LINE_SIZE 512

enum control_verb {
    CONTROL_ENABLE,
    CONTROL_DISABLE,
    CONTROL_SNAPSHOT,
    CONTROL_STOP,
    CONTROL_PING,
    CONTROL_EVLIST,
};

struct control_command {
    enum control_verb verb;
    /* An event's name, or evlist's flag; NULL for none. It lasts until the next control_next(). */
    const char *argument;
};

/* A zeroed one is closed: it has no descriptor and yields nothing. */
struct control_channel {
    bool is_open;
    int commands, acks; /* its own descriptors, which no command inherits; either may be -1 */
    const struct diag *diag;
    char line[CONTROL_LINE_SIZE];
    size_t length;
    bool is_overlong;
};

/* Whether it is "fifo:CTL[,ACK]" or "fd:N[,N]". */
bool control_spec_is_valid(const char *spec);

/*
 * Never blocks. With a NULL `spec` the channel stays closed. The descriptors that a spec names are
 * left as they are, for the command to inherit; so open this before any file of ferv's own.
 */
struct error *control_open(struct control_channel *channel, const char *spec,
                           const struct diag *diag) MUST_CHECK;
void control_close(struct control_channel *channel);

/* Readable when control_next() has work. It is -1 if no command can come, so ask each time. */
int control_fd(const struct control_channel *channel);
/* Takes the next command, if there is one. Never blocks. It warns of lines that are no command. */
bool control_next(struct control_channel *channel, struct control_command *command);
/* Call it once for each command, when that has had its effect. SIGPIPE must be ignored. */
void control_ack(struct control_channel *channel);

/* perf's line for a change: "Events enabled", or with a name "Event cycles disabled". */
void control_announce(const struct diag *diag, const char *event, bool is_enabled);
/* For an enable or disable that names no event of the run. It is still acknowledged. */
void control_warn_of_unknown_event(const struct diag *diag, const char *event);

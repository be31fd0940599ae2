/*
 * Gives the library to a program that is about to be started, if it can take it and ferv is still
 * there; and tells ferv either way. This may run in the child of a vfork, so all lives on the
 * stack.
 */
#pragma once

#include "link.h"

struct launch {
    u64 ticket;  /* 0 if ferv has not been told */
    int library; /* a descriptor for the program to inherit, or -1 */
    bool needs_asan;
    char path[48]; /* of the library; empty if the program is not to have it */
};

struct launch_request {
    int folder;
    const char *path;
    char *const *environment;
    bool searches;      /* in PATH */
    bool may_close_all; /* no descriptor is sure to reach the program */
    bool is_another_process;
};

struct launch launch_begin(const struct launch_request *request);
/* After the call that was to start it. Keeps errno. */
void launch_end(const struct launch *launch, bool has_failed);

/* The room that the next function needs, in pointers. */
size_t launch_environment_size(char *const *environment);
/* Returns the environment for the program. */
char *const *launch_environment(const struct launch *launch, char *const *environment, char **room);

/* The same two for a command of the shell; the room is in bytes. */
size_t launch_command_size(const char *command);
const char *launch_command(const struct launch *launch, const char *command, char *room);

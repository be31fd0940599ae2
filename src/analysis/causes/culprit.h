/* A suspect with all that a view says of it. */
#pragma once

#include "analysis/causes/suspects.h"

struct culprit {
    enum suspect_kind kind;
    double time;               /* in nanoseconds */
    u32 frame, leaf;           /* each may be NO_FRAME */
    bool has_helper;           /* `leaf` is that */
    u32_vec callers;           /* frames, the nearest first */
    const struct place *place; /* of a wait */
    i32 pid, tid;
    const char *comm, *command; /* either may be NULL */
    char *brief_command;        /* the program, and the words that tell it from its other runs */
};

typedef VEC(struct culprit) culprit_list;

void culprit_init(struct culprit *culprit, struct lineup *lineup, const struct suspect *suspect);
void culprit_deinit(struct culprit *culprit);
void culprit_list_deinit(culprit_list *culprits);

/* Whether two command lines start with the same program. */
bool commands_share_program(const char *one, const char *other);
/* `others` are command lines, and may include this one. The caller frees. */
char *command_in_brief(const char *command, const char *const *others, size_t count);

/* A command and all that it has started: the only processes that ferv may signal. */
#pragma once

#include "base/vec.h"

struct family_member {
    i32 pid, parent;
    u64 start; /* tells it from a later process with that id */
    bool was_told_to_end;
};

struct family {
    VEC(struct family_member) members; /* as of the last look */
    bool adopts;
};

/*
 * From now on the command's orphans become ferv's children, which it must wait for. That is not
 * done if ferv has another child, whose orphans could not be told from them.
 */
void family_adopt_orphans(struct family *family, i32 command);
void family_deinit(struct family *family);

/* Drops the members that have ended, and finds new ones. `command` is 0 once it has ended. */
void family_look(struct family *family, i32 command);
/*
 * Sends SIGTERM, once each, to the members whose parent is none of them; or to all. A parent thus
 * gets the chance to end its children in its own order.
 */
void family_tell_to_end(struct family *family, bool tells_all);

/* Whether a process is the command, or has it as an ancestor. */
bool process_descends_from(i32 pid, i32 command);

/* Follows one process's perf map and jitdump while it runs, and knows why it has neither. */
#pragma once

#include "binary/jit/jit.h"
#include "binary/module.h"

enum jit_file_state {
    JIT_FILE_ABSENT,
    JIT_FILE_OPEN,
    JIT_FILE_STALE,
    JIT_FILE_OF_ANOTHER_USER,
    JIT_FILE_FORBIDDEN,
    JIT_FILE_IRREGULAR,
};

struct jit_watch {
    struct jit_files files;
    enum jit_file_state map_state, dump_state;
    i32 pid;
    int root;
    u32 uid, file_uid;
    u64 earliest_date; /* a perf map older than the process is another process's */
    u64 size;          /* of the files, when they were last asked whether they had grown */
    bool parent_has_files;
    bool has_ended;
};

/* `parent` is that of the process that it was forked from, or NULL. */
struct jit_watch *jit_watch_create(i32 pid, int root, u64 birth, const struct jit_watch *parent);
void jit_watch_destroy(struct jit_watch *watch);

void jit_watch_add_dump(struct jit_watch *watch, const char *path);
/* Notes how far the files have got. `may_have_ended` is set once its first thread has. */
void jit_watch_look(struct jit_watch *watch, bool may_have_ended);
/* Since the last call. */
bool jit_watch_has_grown(struct jit_watch *watch);

/* Gives the module its names, and a reason in `strings` for code that has none. */
void jit_watch_load(struct jit_watch *watch, struct module *module, struct strpool *strings,
                    const struct diag *diag);

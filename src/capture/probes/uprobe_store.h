/*
 * Uprobes as tracepoints. The kernel's uprobe PMU would need no cleaning up, but its events cannot
 * be inherited: a fork of the target would fail. So probes are defined in tracefs, and a process of
 * the store's own, the guard, removes them at the end, even if ferv is killed.
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct uprobe_spot {
    int file; /* a descriptor, as a definition cannot hold a path with spaces */
    u64 offset;
};

struct uprobe_store {
    int tracefs, control;
    int guard;  /* a socket. Once that is shut, the guard removes the probes and closes its end. */
    bool joins; /* one tracepoint may have several probes, as from Linux 5.4 */
};

/* `what` is for the error. Close it also after a failure. */
struct error *uprobe_store_open(struct uprobe_store *store, const char *what) MUST_CHECK;
/* The same for probes in the kernel's own code. */
struct error *uprobe_store_open_for_kernel(struct uprobe_store *store, const char *what) MUST_CHECK;
/* Waits until the probes are gone, unless the guard has been taken. */
void uprobe_store_close(struct uprobe_store *store);

/* One tracepoint for all the spots. Returns its name, which the caller frees; or NULL and errno. */
char *uprobe_store_define(const struct uprobe_store *store, const struct uprobe_spot *spots,
                          size_t count, u64 *id);
/* The same, where each of `places` is what follows the name in a definition. */
char *uprobe_store_define_at(const struct uprobe_store *store, bool at_return,
                             const string_vec *places, u64 *id);

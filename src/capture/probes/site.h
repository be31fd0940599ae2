/* A place for a probe, and the values that it fetches there, in the kernel's syntax. */
#pragma once

#include "base/buffer.h"

struct probe_value {
    char *name;  /* NULL to leave it to the kernel */
    char *fetch; /* "%di", "+8(%sp)", "\5"; NULL if it cannot be had at this site */
    char *type;  /* "s32"; NULL for the kernel's default */
};

struct probe_site {
    char *path;   /* NULL in the kernel */
    char *symbol; /* its function, or NULL; in the kernel, `offset` counts from it */
    u64 offset, semaphore;
    VEC(struct probe_value) values;
};

/* The sites of one event. */
struct probe_event {
    char *name; /* "GROUP:EVENT" */
    bool at_return;
    VEC(struct probe_site) sites;
};

typedef VEC(struct probe_event) probe_events;

/* Adds it if it is new. The result lasts until the next addition. */
struct probe_event *probe_events_get(probe_events *events, const char *name);
void probe_events_sort(probe_events *events);
void probe_events_deinit(probe_events *events);
void probe_event_deinit(struct probe_event *event);

/*
 * The kernel wants the same names and types at each site of an event. This takes out the values
 * that cannot have them, and appends their names.
 */
void probe_event_align(struct probe_event *event, string_vec *dropped);
/* Takes away the fetches of constants, for a kernel that has none. */
void probe_event_forgo_constants(struct probe_event *event);

/* What follows the name in a definition, with `path` for the site's own. The caller frees. */
char *probe_site_spell(const struct probe_site *site, const char *path);
/* The kernel's name for the register that has this DWARF number, or NULL. */
const char *probe_register_name(u16 elf_machine, u64 number);

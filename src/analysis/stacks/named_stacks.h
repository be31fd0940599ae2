/* Stacks as paths of names, which several threads, events and recordings can share. */
#pragma once

#include "event/evlist.h"
#include "profile/profile.h"

/* The values are known to the page's script. */
enum name_kind {
    NAME_OF_USER,
    NAME_OF_KERNEL,
    NAME_OF_INLINED,
    NAME_OF_WAIT,
    NAME_OF_THREAD,
    NAME_OF_GAP, /* stands for frames that are missing */
};

struct stack_name {
    struct {
        const char *text, *dso;
        u64 kind;
    } key;
};

/* Number 0 is the root, which has no name. A parent comes before its children. */
struct named_node {
    struct {
        u32 parent, name;
    } key;
};

/* A zeroed one is empty. */
struct named_stacks {
    TABLE(struct stack_name) names;
    TABLE(struct named_node) nodes;
    struct strpool strings;
    bool ignores_files; /* a function keeps its name when its program has been renamed */
};

/* The samples that an export is of. */
struct selection {
    const struct profile *profile; /* with stacks */
    struct symbolizer *symbolizer;
    const struct evlist *events;
    const struct sample_filter *filter;
    u32 event; /* or ALL_EVENTS */
    bool by_samples;
};

#define ALL_EVENTS UINT32_MAX
#define NOT_SELECTED UINT32_MAX

bool selection_has(const struct selection *selection, const struct profile_entry *entry);

static inline u64 selection_weight(const struct selection *selection, struct weight weight)
{
    return selection->by_samples ? weight.samples : weight.period;
}

static inline const struct context *selection_context(const struct selection *selection, u32 entry)
{
    return &selection->profile->contexts
                .items[selection->profile->entries.items[entry].key.context];
}

enum weight_unit selection_unit(const struct selection *selection, u32 event);

u32 named_stacks_name(struct named_stacks *stacks, const char *text, const char *dso,
                      enum name_kind kind);
u32 named_stacks_push(struct named_stacks *stacks, u32 parent, u32 name);
/* Sets `leaves` to each entry's node, or NOT_SELECTED. `with_threads` puts their names at the
 * roots. */
void named_stacks_add(struct named_stacks *stacks, const struct selection *selection,
                      bool with_threads, u32_vec *leaves);
/* Replaces `names` with those of a node's path, from the root down. */
void named_stacks_path(const struct named_stacks *stacks, u32 node, u32_vec *names);
/* Each node's own weight. The caller frees. */
u64 *named_stacks_weigh(const struct named_stacks *stacks, const struct selection *selection,
                        const u32_vec *leaves);
void named_stacks_deinit(struct named_stacks *stacks);

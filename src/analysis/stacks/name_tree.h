/*
 * Stacks by name: one node for each distinct path of functions, inlined ones too. It is far smaller
 * than the stacks by address. Every view of callers and callees is made from it, and a
 * `struct stack_namer` is the one place where a stack of locations becomes such a path.
 */
#pragma once

#include "analysis/stacks/selection.h"
#include "profile/stack_map.h"

#define NAME_ROOT 0
#define NOT_SELECTED UINT32_MAX

/* When two frames have the same name. */
enum naming {
    /* A name is a frame of the symbolizer: the first that was met of those that it stands for. */
    NAMING_BY_LINE, /* calls from different places in a function stay apart */
    NAMING_BY_FUNCTION,
    /* A name is a row of the tree's `names`, which several recordings can share. */
    NAMING_BY_TEXT_AND_FILE,
    NAMING_BY_TEXT, /* a function keeps its name when its program has been renamed */
};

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
        const char *path; /* of a script, where files tell names apart; else NULL */
        u64 kind;
    } key;
    u32 first_line; /* in that script */
};

struct name_node {
    struct {
        u32 parent, name;
    } key;
    bool is_tail_call; /* in some stack, it had jumped to its callee and was restored */
};

struct name_tree {
    enum naming naming;
    /* NAME_ROOT, which has no name, and then the others as they were met: a parent comes first. */
    TABLE(struct name_node) nodes;
    TABLE(struct stack_name) names;
    struct strpool strings;
};

void name_tree_init(struct name_tree *tree, enum naming naming);
void name_tree_deinit(struct name_tree *tree);
/* Leaves only the root. Names keep their numbers. */
void name_tree_clear(struct name_tree *tree);

/* These find one, and add it if it is new. */
u32 name_tree_name(struct name_tree *tree, const char *text, const char *dso, enum name_kind kind);
u32 name_tree_child(struct name_tree *tree, u32 parent, u32 name);

/* Replaces `names` with those of a node's path, from the root down. */
void name_tree_path(const struct name_tree *tree, u32 node, u32_vec *names);

/* Puts the stacks of one profile into a tree. It must stay where it is. */
struct stack_namer {
    struct name_tree *tree;
    struct symbolizer *symbolizer;
    struct stack_map map;
    u32_vec names; /* by function, plus one */
};

void stack_namer_init(struct stack_namer *namer, struct name_tree *tree,
                      const struct profile *profile, struct symbolizer *symbolizer);
void stack_namer_deinit(struct stack_namer *namer);
/* Adds an entry's path under `root`, and returns its leaf. `scope` is that of stack_map_follow().
 */
u32 stack_namer_add(struct stack_namer *namer, u32 scope, u32 root,
                    const struct profile_entry *entry);

/*
 * Sets `leaves` to each entry's node, or NOT_SELECTED. `with_threads` starts each path with its
 * thread's name, for which the tree must name by text.
 */
void name_tree_add(struct name_tree *tree, const struct selection *selection, bool with_threads,
                   u32_vec *leaves);
/* Each node's own weight. The caller frees. */
u64 *name_tree_weigh(const struct name_tree *tree, const struct selection *selection,
                     const u32_vec *leaves);

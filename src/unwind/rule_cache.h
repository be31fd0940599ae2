/* Finds the rule for an address once, and keeps it by module and offset for every process. */
#pragma once

#include "base/table.h"
#include "binary/module.h"
#include "unwind/frame.h"
#include "unwind/rule.h"

/* The ways to a rule, from the most trusted. */
enum rule_source {
    FROM_TABLES,   /* a runtime's, or CFI */
    FROM_CODE,     /* by reading the function */
    FROM_FAR_CODE, /* by reading JIT code all the way to its return */
    FROM_ENTRY,    /* by reading it from its start, as it may never return */
    FROM_PROLOGUE, /* not a rule: its CFA is the frame pointer, for a walk that lacks that register
                    */
};

struct rule_place {
    struct {
        u64 offset;
        u32 module;
        u16 source, interrupted;
    } key;
    u32 rule;
    u32 epoch; /* its module's, when the rule was made */
    u64 code;  /* of JIT code, a hash of the first bytes as they were then */
};

struct stored_rule {
    struct rule key;
};

/* Of the frames in a module that were found by reading its code. */
struct frame_habits {
    u32 frames, with_frame_pointer;
};

struct rule_cache {
    const struct arch *arch;
    TABLE(struct rule_place) places;
    TABLE(struct stored_rule) rules;
    VEC(struct frame_habits) habits; /* by module */
    bool is_borrowed; /* a copy that only reads the tables, as any number of threads may at once */
    bool has_missed;  /* such a copy lacked a rule, and gave RULE_NONE in its place */
};

struct rule_query {
    struct module *module;
    u64 offset; /* of frame_address() */
    bool interrupted;
    const struct live_memory *live; /* for JIT code; may be NULL */
};

/* With no cache. The caller frees its row. */
struct rule rule_make(const struct arch *arch, const struct rule_query *query,
                      enum rule_source source);

void rule_cache_init(struct rule_cache *cache, const struct arch *arch);
void rule_cache_deinit(struct rule_cache *cache);

/*
 * Whether nearly every function that has been read in the module keeps a frame pointer. Reading
 * each one of a large program that has no tables, such as Chromium, would take seconds.
 */
bool rule_cache_expects_frame_pointers(const struct rule_cache *cache, const struct module *module);

/* The opposite: whether most have been seen to keep none. */
bool rule_cache_doubts_frame_pointers(const struct rule_cache *cache, const struct module *module);
/* For JIT code, where only a sample's registers tell. A borrowed cache takes no notes. */
void rule_cache_note_frame(struct rule_cache *cache, const struct module *module,
                           bool has_frame_pointer);

/* Valid until the next call. */
const struct rule *rule_cache_find(struct rule_cache *cache, const struct rule_query *query,
                                   enum rule_source source);

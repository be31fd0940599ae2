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
};

struct stored_rule {
    struct rule key;
};

struct rule_cache {
    const struct arch *arch;
    TABLE(struct rule_place) places;
    TABLE(struct stored_rule) rules;
    bool is_borrowed; /* a copy that only reads the tables, as any number of threads may at once */
    bool has_missed;  /* such a copy lacked a rule, and gave RULE_NONE in its place */
};

struct rule_query {
    struct module *module;
    u64 offset; /* of frame_address() */
    bool interrupted;
    const struct live_memory *live; /* for JIT code; may be NULL */
};

void rule_cache_init(struct rule_cache *cache, const struct arch *arch);
void rule_cache_deinit(struct rule_cache *cache);

/* Valid until the next call. */
const struct rule *rule_cache_find(struct rule_cache *cache, const struct rule_query *query,
                                   enum rule_source source);

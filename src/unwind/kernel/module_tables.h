/*
 * Each module's table, as far as samples have shown it to be needed. A span gets its rows when a
 * frame is first seen in it. Once that has happened often, the rest of the module follows unasked:
 * a compiler has too many cold corners to learn one by one.
 */
#pragma once

#include "unwind/kernel/rows.h"
#include "unwind/kernel/table_store.h"
#include "unwind/rule_cache.h"

struct wanted_span {
    struct module *module;
    u32 span;
};

struct module_tables {
    struct table_store store;
    struct rule_cache *rules; /* the unwinder's */
    struct rule_numbers numbers;
    size_t stored_rules, stored_blocks;
    struct rows rows;
    u64 misses, walks;               /* of the kernel's, in all */
    VEC(struct module_table) tables; /* by module */
    VEC(struct wanted_span) wanted;
    VEC(struct module *) to_complete;
    u64 version; /* changes with anything that a view holds of a module */
};

/* It must stay where it is. */
void module_tables_init(struct module_tables *tables, const struct table_store *store,
                        const struct arch *arch);
void module_tables_deinit(struct module_tables *tables);
/* Empties the store of blocks, and forgets all modules. Rules keep their numbers. */
void module_tables_clear(struct module_tables *tables);

/* A frame at this place had to be walked by ferv. With `has_missed`, it is known to be the cause.
 */
void module_tables_want(struct module_tables *tables, struct module *module, u64 offset,
                        bool has_missed);
/* Adds a rule that holds for just this return address, if it is that of a root or a trampoline. */
void module_tables_note_caller(struct module_tables *tables, struct module *module, u64 offset);
/* The rule at this place has led astray, and is not to be used again. */
void module_tables_reject(struct module_tables *tables, struct module *module, u64 offset);

bool module_tables_have_work(const struct module_tables *tables);
/* Makes and stores one span's rows. */
void module_tables_work(struct module_tables *tables);

/* How often it has been wanted; 0 if views are not to list it. Gives its mappings' default rule. */
u64 module_tables_list(struct module_tables *tables, const struct module *module,
                       u32 *default_rule);
/* Whether the rule is that which the module's table would have. A guess passes where any would. */
bool module_tables_confirm(struct module_tables *tables, struct module *module, u64 offset,
                           u16 rule);

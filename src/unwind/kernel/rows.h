/* A stretch of a module's table while it is made, and the rules that all tables share. */
#pragma once

#include "base/table.h"
#include "unwind/kernel/table_format.h"
#include "unwind/rule.h"

struct numbered_rule {
    struct table_rule key;
};

struct rule_numbers {
    const struct arch *arch;
    TABLE(struct numbered_rule) rules;
    bool is_full;
};

void rule_numbers_init(struct rule_numbers *numbers, const struct arch *arch);
void rule_numbers_deinit(struct rule_numbers *numbers);
/* 0, which is no rule, if there is no room for another. */
u16 rule_number(struct rule_numbers *numbers, struct table_rule rule);

/* For a register's DWARF number. Returns false if the kernel does not have that register. */
bool table_base_of(const struct arch *arch, u64 number, u8 *base);
/* Of the kind TABLE_RULE_NONE, if the kernel cannot follow it. */
struct table_rule table_rule_of(const struct arch *arch, const struct rule *rule);
struct table_rule table_rule_of_frame_pointer(const struct arch *arch);
struct walk_arch walk_arch_of(const struct arch *arch);

struct row {
    u64 start;
    u16 rule;
};

/* Sorted. Of two rows with one start, the later counts. */
typedef VEC(struct row) row_vec;

/* Puts `count` rows in place of those from the start of the first up to `end`. */
void row_vec_replace(row_vec *rows, const struct row *with, size_t count, u64 end);
/* As many of a span's rows as fit, from the `first`. */
struct table_block row_vec_block(const row_vec *rows, size_t first, u64 span_start);

/* Addresses are as the file has them. */
struct rows {
    struct rule_numbers *numbers;
    u64 start, end; /* what is wanted at present; anything else that is added is passed over */
    u64 bias;       /* an address, less its offset */
    u64 searches; /* of code for a rule, in all; each takes as long as several copies of a stack */
    row_vec rows; /* by offset */
};

/* The rule holds from `address` on, which is no lower than the last one. */
void rows_add(struct rows *rows, u64 address, struct table_rule rule);

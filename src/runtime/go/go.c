#include "runtime/go/go.h"

#include "runtime/go/go_frames.h"

struct go_code {
    struct runtime_code code;
    struct go_table table;
};

static const struct go_table *table_of(const struct runtime_code *code)
{
    return &((const struct go_code *)code)->table;
}

static struct runtime_code *detect(struct elf_file *file)
{
    struct go_code go = {.code = {&runtime_go}};
    return go_table_open(&go.table, file) ? xclone(&go, sizeof(go)) : NULL;
}

static void destroy(struct runtime_code *code)
{
    free(code);
}

static bool find_function(const struct runtime_code *code, u64 address, struct symbol *symbol)
{
    struct go_function function;
    if (!go_table_find(table_of(code), address, &function))
        return false;
    *symbol = (struct symbol){
        .start = function.start, .size = function.end - function.start, .name = function.name};
    return true;
}

static bool find_source(const struct runtime_code *code, u64 address, struct source_frame *frame)
{
    struct go_function function;
    return go_table_find(table_of(code), address, &function) &&
           go_source(table_of(code), &function, address, frame);
}

static struct address_range find_extent(const struct runtime_code *code)
{
    return go_table_extent(table_of(code));
}

static bool find_rule(const struct runtime_code *code, const struct arch *arch, u64 address,
                      struct rule *rule)
{
    return go_rule(table_of(code), arch, address, rule);
}

const struct runtime runtime_go = {
    .detect = detect,
    .destroy = destroy,
    .function = find_function,
    .source = find_source,
    .extent = find_extent,
    .if_stripped =
        "it is stripped, and Go's own table does not name C code. Build it without -ldflags=-s.",
    .rule = find_rule,
    .finish_walk = go_follow_chain,
    .find_caller = go_cross_stacks,
    .links_stacks = true,
    .plants_roots = true,
};

#include "analysis/stacks/trimming.h"

/* What is known of a function, so that each meets a pattern once. */
enum trait {
    TRAIT_KNOWN = BIT(0),
    TRAIT_OPAQUE = BIT(1),
    TRAIT_PARENT = BIT(2),
};

struct trimmer {
    const struct trimming *trimming;
    struct profile *profile;
    struct symbolizer *symbolizer;
    buffer traits; /* by function */
    u32_vec stack; /* of the entry at hand, from its leaf up */
};

static bool matches(const regex_t *pattern, const struct function *function)
{
    return pattern && function_has_name(function) && function->key.kind != FUNCTION_CUT &&
           regexec(pattern, function->name, 0, NULL, 0) == 0;
}

static bool has_trait(struct trimmer *trimmer, u32 frame, enum trait trait)
{
    u32 number = trimmer->symbolizer->frames.items[frame].function;
    const struct function *function = &trimmer->symbolizer->functions.items[number];
    vec_extend_to(&trimmer->traits, (size_t)number + 1);
    u8 *traits = &trimmer->traits.items[number];
    if (!*traits)
        *traits = TRAIT_KNOWN | (matches(trimmer->trimming->opaque, function) ? TRAIT_OPAQUE : 0) |
                  (matches(trimmer->trimming->parents, function) ? TRAIT_PARENT : 0);
    return *traits & trait;
}

static u32 real_frame(struct trimmer *trimmer, u32 location)
{
    struct location_names names = symbolizer_name(trimmer->symbolizer, location);
    return names.first + names.count - 1;
}

static bool is_unwanted_frame(struct trimmer *trimmer, u32 location)
{
    if (location == LOCATION_CUT)
        return trimmer->trimming->hides_cuts;
    return trimmer->trimming->hides_unnamed &&
           !function_has_name(
               symbolizer_function(trimmer->symbolizer, real_frame(trimmer, location)));
}

static bool is_hidden(struct trimmer *trimmer, u32 location)
{
    const struct function *function =
        symbolizer_function(trimmer->symbolizer, real_frame(trimmer, location));
    return (function_is_kernel(function) ? trimmer->trimming->hides_kernel
                                         : trimmer->trimming->hides_user) ||
           is_unwanted_frame(trimmer, location);
}

static void list_stack(struct trimmer *trimmer, const struct profile *old, u32 stack)
{
    u64 most = trimmer->trimming->max_stack ? trimmer->trimming->max_stack : UINT64_MAX;
    trimmer->stack.count = 0;
    for (; stack != STACK_ROOT && trimmer->stack.count < most; stack = stack_parent(old, stack))
        if (!is_unwanted_frame(trimmer, stack_location(old, stack)))
            vec_push(&trimmer->stack, stack_location(old, stack));
}

static const char *find_parent(struct trimmer *trimmer)
{
    const char *found = NULL;
    vec_each (location, &trimmer->stack) {
        struct location_names names = symbolizer_name(trimmer->symbolizer, *location);
        for (u32 frame = names.first; frame < names.first + names.count; frame++)
            if (has_trait(trimmer, frame, TRAIT_PARENT) &&
                (!found || trimmer->trimming->takes_outer_parent))
                found = symbolizer_function(trimmer->symbolizer, frame)->name;
    }
    return found;
}

/* The place in the stack of the outermost opaque frame, or 0. */
static size_t find_leaf(struct trimmer *trimmer)
{
    for (size_t i = trimmer->stack.count; trimmer->trimming->opaque && i--;)
        if (has_trait(trimmer, real_frame(trimmer, trimmer->stack.items[i]), TRAIT_OPAQUE))
            return i;
    return 0;
}

static void add_entry(struct trimmer *trimmer, const struct profile *old,
                      struct profile_entry entry)
{
    struct profile *profile = trimmer->profile;
    struct context who = profile->contexts.items[entry.key.context];
    list_stack(trimmer, old, entry.key.stack);
    if (trimmer->trimming->parents && !who.key.parent && (who.key.parent = find_parent(trimmer))) {
        const struct context *context = table_get(&profile->contexts, who.key);
        entry.key.context = table_id(&profile->contexts, context);
    }
    size_t leaf = find_leaf(trimmer);
    if (leaf)
        entry.key.location = trimmer->stack.items[leaf];
    entry.key.stack = STACK_ROOT;
    for (size_t i = trimmer->stack.count; i-- > leaf;) {
        u32 location = trimmer->stack.items[i];
        entry.key.stack = location == LOCATION_CUT && entry.key.stack == STACK_ROOT
                              ? STACK_CUT_ROOT
                              : profile_push_frame(profile, entry.key.stack, location);
    }
    weight_add(&table_get(&profile->entries, entry.key)->weight, entry.weight);
}

static bool has_cuts(const struct profile *profile)
{
    vec_each (node, &profile->nodes)
        if (node->key.parent == STACK_CUT_ROOT || node->key.location == LOCATION_CUT)
            return true;
    vec_each (entry, &profile->entries)
        if (entry->key.stack == STACK_CUT_ROOT)
            return true;
    return false;
}

bool trimming_needs_stacks(const struct trimming *trimming)
{
    return trimming->opaque || trimming->parents;
}

void trimming_apply(const struct trimming *trimming, struct profile *profile,
                    struct symbolizer *symbolizer)
{
    if (!trimming->max_stack && !trimming_needs_stacks(trimming) && !trimming->hides_unnamed &&
        !trimming->hides_kernel && !trimming->hides_user &&
        !(trimming->hides_cuts && has_cuts(profile)))
        return;
    struct trimmer trimmer = {.trimming = trimming, .profile = profile, .symbolizer = symbolizer};
    struct profile old = {
        .nodes = profile->nodes, .entries = profile->entries, .branches = profile->branches};
    memset(&profile->nodes, 0, sizeof(profile->nodes));
    memset(&profile->entries, 0, sizeof(profile->entries));
    memset(&profile->branches, 0, sizeof(profile->branches));
    vec_each (entry, &old.entries)
        if (!is_hidden(&trimmer, entry->key.location))
            add_entry(&trimmer, &old, *entry);
    vec_each (branch, &old.branches)
        if (!is_hidden(&trimmer, branch->key.from) && !is_hidden(&trimmer, branch->key.to))
            table_get(&profile->branches, branch->key)->count = branch->count;
    profile_deinit(&old);
    vec_deinit(&trimmer.traits);
    vec_deinit(&trimmer.stack);
}

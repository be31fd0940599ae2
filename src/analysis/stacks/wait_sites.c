#include "analysis/stacks/wait_sites.h"

#include "analysis/waits/wait_kinds.h"
#include "event/waiting.h"

/* Where the system call does not tell. */
static const char *const objects[WAIT_KIND_COUNT] = {
    [WAIT_MUTEX] = "a mutex",
    [WAIT_RWLOCK] = "a rwlock",
    [WAIT_SHARED_SEMAPHORE] = "a semaphore",
    [WAIT_FILE_LOCK] = "a file lock",
    [WAIT_OWN_LOCK] = "a lock",
    [WAIT_CONDITION] = "a condition",
    [WAIT_SEMAPHORE] = "a semaphore",
    [WAIT_JOIN] = "a join",
};

/* A recorder's label lies at the address that spells it out, and those made here at 0. */
static u32 code_of_bare_label(const struct location *location)
{
    return location->module && location->key.offset ? location->module->wait_code : 0;
}

/* Short waits and long ones share it. */
static char *name_of(const struct function *site, struct wait_story story, u32 code)
{
    const char *object = story.kind == WAIT_INTERPRETER_LOCK ? language_facts(story.language)->lock
                                                             : objects[story.kind];
    struct wait_label label = wait_label_of_code(code);
    label.is_estimate = false;
    AUTO_FREE char *cause = object ? xasprintf("[blocked on %s]", object) : wait_label_name(label);
    return xasprintf("%s %s", site->name, cause);
}

void wait_sites_relabel(struct profile *profile, struct symbolizer *symbolizer,
                        struct locations *locations, struct machine *machine)
{
    u32_vec path = {0};
    vec_each (entry, &profile->entries) {
        u32 code = code_of_bare_label(&locations->all.items[entry->key.location]);
        if (!code || wait_label_of_code(code).state != STATE_BLOCKED)
            continue;
        profile_list_locations(profile, entry->key.stack, &path);
        struct wait_story story = wait_story_of(symbolizer, &path);
        if (story.site == NO_FRAME)
            continue;
        AUTO_FREE char *name = name_of(symbolizer_function(symbolizer, story.site), story, code);
        entry->key.location =
            locations_of_label(locations, &machine->modules, name, WAITING_MODULE, code);
        entry->key.stack = profile_push_frame(profile, stack_parent(profile, entry->key.stack),
                                              entry->key.location);
    }
    vec_deinit(&path);
}

void wait_sites_move_to_calls(struct profile *profile, struct symbolizer *symbolizer)
{
    u32_vec stack = {0};
    vec_each (entry, &profile->entries) {
        const struct module *label = profile->locations.all.items[entry->key.location].module;
        if (!label || !label->wait_code)
            continue;
        profile_list_locations(profile, entry->key.stack, &stack);
        u32 site = wait_story_of(symbolizer, &stack).site;
        vec_each (location, &stack) {
            struct location_names names = symbolizer_name(symbolizer, *location);
            if (site - names.first < names.count)
                entry->key.location = *location;
        }
    }
    vec_deinit(&stack);
}

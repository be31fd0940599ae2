#include "formats/recording.h"

struct stored_module *recording_find_module(struct recording *recording, const char *path,
                                            const struct module_key *key)
{
    struct stored_module wanted = {.key = {strpool_add(&recording->strings, path), *key}};
    return table_find(&recording->modules, wanted.key);
}

void recording_deinit(struct recording *recording)
{
    evlist_deinit(&recording->events);
    evlist_deinit(&recording->counted);
    counts_deinit(&recording->counts);
    vec_deinit(&recording->command_line);
    vec_deinit(&recording->build_ids);
    buffer_deinit(&recording->tracing_data);
    vec_each (module, &recording->modules)
        name_table_destroy(module->names);
    table_deinit(&recording->modules);
    strpool_deinit(&recording->strings);
}

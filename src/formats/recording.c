#include "formats/recording.h"

#include "event/tally.h"

static const enum fact facts_of_given_up[GIVEN_UP_COUNT] = {
    [GIVEN_UP_SIDE_BAND] = FACT_LOST_SIDE_BAND, [GIVEN_UP_SWITCHES] = FACT_LOST_SWITCHES,
    [GIVEN_UP_DROPPED] = FACT_DROPPED,          [GIVEN_UP_THINNED] = FACT_THINNED,
    [GIVEN_UP_TIME] = FACT_TIME_OFF_COUNTER,    [GIVEN_UP_OUT_OF] = FACT_TIME_DUE,
};

void recording_add_given_up(struct recording *recording, const u64 *amounts)
{
    for (enum given_up what = 0; what < GIVEN_UP_COUNT; what++) {
        enum fact fact = facts_of_given_up[what];
        if (amounts[what])
            recording_set_fact(recording, fact, recording->facts[fact] + amounts[what]);
    }
}

void recording_get_given_up(const struct recording *recording, u64 *amounts)
{
    for (enum given_up what = 0; what < GIVEN_UP_COUNT; what++)
        amounts[what] = recording->facts[facts_of_given_up[what]];
}

struct stored_module *recording_find_module(struct recording *recording, const char *path,
                                            const struct module_key *key)
{
    struct stored_module wanted = {.key = {strpool_add(&recording->strings, path), *key}};
    return table_find(&recording->modules, wanted.key);
}

void recording_add_function(struct recording *recording, struct interpreted_function function)
{
    function.name = strpool_add(&recording->strings, function.name);
    function.file = strpool_add(&recording->strings, function.file);
    table_get(&recording->functions, function.address)->function = function;
}

void recording_add_source(struct recording *recording, const struct stored_source *source)
{
    bool is_new;
    struct stored_source *known =
        table_add(&recording->sources, strpool_add(&recording->strings, source->key), &is_new);
    known->hash = is_new || known->hash == source->hash ? source->hash : 0;
    if (!known->hash) {
        table_deinit(&known->lines);
        return;
    }
    vec_each (line, &source->lines)
        table_get(&known->lines, line->key)->text = strpool_add(&recording->strings, line->text);
}

void recording_deinit(struct recording *recording)
{
    vec_each (source, &recording->sources)
        table_deinit(&source->lines);
    table_deinit(&recording->sources);
    table_deinit(&recording->functions);
    evlist_deinit(&recording->events);
    evlist_deinit(&recording->counted);
    counts_deinit(&recording->counts);
    books_deinit(&recording->books);
    call_log_deinit(&recording->calls);
    vec_deinit(&recording->command_line);
    vec_deinit(&recording->cmdlines);
    vec_deinit(&recording->build_ids);
    vec_deinit(&recording->omissions);
    buffer_deinit(&recording->tracing_data);
    array_each (feature, recording->features)
        buffer_deinit(&feature->bytes);
    vec_each (module, &recording->modules)
        name_table_destroy(module->names);
    table_deinit(&recording->modules);
    table_deinit(&recording->locks);
    strpool_deinit(&recording->strings);
}

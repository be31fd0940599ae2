#include "pipeline/record/source_store.h"

#include "formats/chunks.h"
#include "machine/functions.h"

void source_store_note(source_store *store, const struct module *module, u64 offset)
{
    bool is_new;
    if (!module_is_script(module) || !(offset % INTERPRETED_LINES))
        return;
    struct sampled_line *line = table_add(store, interpreted_address_in(module, offset), &is_new);
    if (is_new)
        *line = (struct sampled_line){line->key, module, module->source_hash};
}

static int compare_lines(const void *left, const void *right)
{
    const struct sampled_line *a = left, *b = right;
    return a->module != b->module ? COMPARE(a->module->id, b->module->id) : COMPARE(a->key, b->key);
}

/* The lines are of one function. */
static void keep_function(struct stored_source *kept, const struct machine *machine,
                          const struct sampled_line *lines, size_t count)
{
    const struct interpreted_function *function = machine_find_function(machine, lines->key);
    u32_vec sampled = {0}, chosen = {0};
    for (size_t i = 0; i < count; i++)
        vec_push(&sampled, (u32)(lines[i].key % INTERPRETED_LINES));
    script_choose_lines(&lines->module->source, function->name, function->first_line, &sampled,
                        &chosen);
    vec_each (number, &chosen) {
        const char *text = text_line(&lines->module->source, *number);
        if (text)
            table_get(&kept->lines, (u64)*number)->text = text;
    }
    vec_deinit(&sampled);
    vec_deinit(&chosen);
}

/* The lines are of one script. If two versions of it have run, neither is kept. */
static void write_script(struct writer *writer, const struct machine *machine,
                         const struct sampled_line *lines, size_t count)
{
    struct stored_source kept = {.key = lines->module->path, .hash = lines->module->source_hash};
    for (size_t i = 0; i < count; i++)
        kept.hash = lines[i].source_hash == kept.hash ? kept.hash : 0;
    for (size_t first = 0, end = 0; kept.hash && first < count; first = end) {
        while (end < count &&
               lines[end].key / INTERPRETED_LINES == lines[first].key / INTERPRETED_LINES)
            end++;
        keep_function(&kept, machine, lines + first, end - first);
    }
    chunk_write_source(&writer->ready, writer->recording, &kept);
    table_deinit(&kept.lines);
}

void source_store_finish(source_store *store, const struct machine *machine, struct writer *writer)
{
    vec_sort(store, compare_lines);
    for (size_t first = 0, end = 0; first < store->count; first = end) {
        while (end < store->count && store->items[end].module == store->items[first].module)
            end++;
        write_script(writer, machine, store->items + first, end - first);
    }
}

#include "profile/trace_texts.h"

struct known_text {
    struct trace_text key;
    struct trace_text *lasting; /* as a table's items move */
};

struct trace_texts {
    struct trace_texts_setup wish;
    struct trace_formats *formats;
    TABLE(struct known_text) known;
    struct strpool strings;
    buffer line, value;
};

struct trace_texts *trace_texts_create(const buffer *tracing_data,
                                       const struct trace_texts_setup *wish)
{
    struct trace_texts texts = {.wish = *wish, .formats = trace_formats_create(tracing_data)};
    if (wish->is_raw)
        trace_formats_make_raw(texts.formats);
    return xclone(&texts, sizeof(texts));
}

void trace_texts_destroy(struct trace_texts *texts)
{
    if (!texts)
        return;
    vec_each (known, &texts->known)
        free(known->lasting);
    table_deinit(&texts->known);
    trace_formats_destroy(texts->formats);
    strpool_deinit(&texts->strings);
    buffer_deinit(&texts->line);
    buffer_deinit(&texts->value);
    free(texts);
}

const struct trace_text *trace_texts_of(struct trace_texts *texts,
                                        const struct perf_event_attr *attr,
                                        const struct sample *sample)
{
    struct trace_text wanted = {0};
    texts->line.count = 0;
    bool is_known = trace_formats_print(texts->formats, attr, sample, &texts->line);
    const char *line = buffer_as_text(&texts->line);
    if (is_known && texts->wish.wants_whole)
        wanted.whole = strpool_add(&texts->strings, line + strspn(line, " "));
    for (size_t i = 0; is_known && i < MAX_TRACE_FIELDS && texts->wish.fields[i]; i++) {
        texts->value.count = 0;
        if (trace_formats_print_field(texts->formats, attr, sample, texts->wish.fields[i], line,
                                      &texts->value))
            wanted.fields[i] = strpool_add(&texts->strings, buffer_as_text(&texts->value));
    }
    struct known_text *known = table_get(&texts->known, wanted);
    if (!known->lasting)
        known->lasting = xclone(&wanted, sizeof(wanted));
    return known->lasting;
}

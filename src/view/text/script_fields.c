#include "base/text.h"
#include "view/text/script.h"

static const struct {
    const char *name;
    enum script_field field;
    u64 needs; /* PERF_SAMPLE_ bits */
} fields[] = {
    {"comm", FIELD_COMM, 0},
    {"pid", FIELD_PID, PERF_SAMPLE_TID},
    {"tid", FIELD_TID, PERF_SAMPLE_TID},
    {"cpu", FIELD_CPU, PERF_SAMPLE_CPU},
    {"time", FIELD_TIME, PERF_SAMPLE_TIME},
    {"period", FIELD_PERIOD, 0},
    {"event", FIELD_EVENT, 0},
    {"trace", FIELD_TRACE, 0},
    {"addr", FIELD_ADDRESS, PERF_SAMPLE_ADDR},
    {"data_src", FIELD_DATA_SOURCE, PERF_SAMPLE_DATA_SRC},
    {"weight", FIELD_WEIGHT, PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT},
    {"ip", FIELD_IP, 0},
    {"sym", FIELD_SYMBOL, 0},
    {"symoff", FIELD_SYMBOL_OFFSET, 0},
    {"dso", FIELD_DSO, 0},
    {"srcline", FIELD_SOURCE_LINE, 0},
    {"brstack", FIELD_BRANCHES, PERF_SAMPLE_BRANCH_STACK},
    {"brstacksym", FIELD_BRANCH_SYMBOLS, PERF_SAMPLE_BRANCH_STACK},
};

static struct error *unknown_field(const char *name)
{
    struct nearest nearest;
    nearest_init(&nearest, name);
    AUTO_BUFFER names = {0};
    array_each (row, fields) {
        nearest_offer(&nearest, row->name);
        buffer_printf(&names, "%s%s", names.count ? ", " : "", row->name);
    }
    AUTO_FREE char *suggestion = nearest_finish(&nearest, "");
    return error_remedy(error_usage("unknown field '%s'", name), "%sThe fields are %s.", suggestion,
                        buffer_as_text(&names));
}

static struct error *choose_field(struct field_choice *choice, const char *word)
{
    const char *name = word + (*word == '+' || *word == '-');
    choice->is_exact |= name == word;
    array_each (row, fields) {
        if (text_equal(name, row->name)) {
            *(*word == '-' ? &choice->removed : &choice->added) |= row->field;
            return NULL;
        }
    }
    return unknown_field(name);
}

struct error *field_choice_parse(struct field_choice *choice, const char *text)
{
    string_vec words = {0};
    text_split(&words, text, ", ");
    struct error *error = words.count ? NULL : unknown_field(text);
    for (size_t i = 0; i < words.count && !error; i++)
        error = choose_field(choice, words.items[i]);
    string_vec_deinit(&words);
    return error;
}

struct error *field_choice_check(const struct field_choice *choice, const struct evlist *events)
{
    u64 recorded = 0;
    vec_each (event, &events->events)
        recorded |= event->attr.sample_type;
    array_each (row, fields)
        if ((choice->added & row->field) && row->needs && !(row->needs & recorded))
            return error_remedy(error_new("the samples of this recording have no '%s'", row->name),
                                row->needs == PERF_SAMPLE_BRANCH_STACK ? "Record with -b."
                                : row->field >= FIELD_ADDRESS          ? "Record with -d and -W."
                                                                       : "Leave it out of -F.");
    return NULL;
}

unsigned field_choice_apply(const struct field_choice *choice, const struct perf_event_attr *attr)
{
    unsigned usual = FIELD_COMM | FIELD_TID | FIELD_CPU | FIELD_TIME | FIELD_PERIOD | FIELD_EVENT |
                     FIELD_IP | FIELD_SYMBOL | FIELD_SYMBOL_OFFSET | FIELD_DSO;
    if (attr->type == PERF_TYPE_TRACEPOINT) {
        usual = (usual & ~(unsigned)FIELD_PERIOD) | FIELD_TRACE;
        if (!(attr->sample_type & PERF_SAMPLE_CALLCHAIN))
            usual &= ~(unsigned)(FIELD_IP | FIELD_SYMBOL | FIELD_SYMBOL_OFFSET | FIELD_DSO);
    }
    unsigned chosen = ((choice->is_exact ? 0 : usual) | choice->added) & ~choice->removed;
    array_each (row, fields)
        if (row->needs && !(row->needs & attr->sample_type))
            chosen &= ~(unsigned)row->field;
    return chosen;
}

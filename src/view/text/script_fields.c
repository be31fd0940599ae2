#include "base/text.h"
#include "view/text/script.h"

#define DATA_ADVICE "Record with -d and -W."

static const struct {
    const char *name;
    enum script_field field;
    u64 needs;          /* PERF_SAMPLE_ bits */
    const char *remedy; /* where they are missing; NULL for the usual one */
} fields[] = {
    {"comm", FIELD_COMM, 0, NULL},
    {"pid", FIELD_PID, PERF_SAMPLE_TID, NULL},
    {"tid", FIELD_TID, PERF_SAMPLE_TID, NULL},
    {"cpu", FIELD_CPU, PERF_SAMPLE_CPU, NULL},
    {"misc", FIELD_MISC, 0, NULL},
    {"tod", FIELD_DATE, PERF_SAMPLE_TIME, NULL},
    {"time", FIELD_TIME, PERF_SAMPLE_TIME, NULL},
    {"period", FIELD_PERIOD, 0, NULL},
    {"event", FIELD_EVENT, 0, NULL},
    {"flags", FIELD_FLAGS, 0, NULL},
    {"trace", FIELD_TRACE, 0, NULL},
    {"addr", FIELD_ADDRESS, PERF_SAMPLE_ADDR, DATA_ADVICE},
    {"data_src", FIELD_DATA_SOURCE, PERF_SAMPLE_DATA_SRC, DATA_ADVICE},
    {"weight", FIELD_WEIGHT, PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT, DATA_ADVICE},
    {"ins_lat", FIELD_INSTRUCTION_LATENCY, PERF_SAMPLE_WEIGHT_STRUCT, NULL},
    {"ip", FIELD_IP, 0, NULL},
    {"sym", FIELD_SYMBOL, 0, NULL},
    {"symoff", FIELD_SYMBOL_OFFSET, 0, NULL},
    {"dso", FIELD_DSO, 0, NULL},
    {"dsoff", FIELD_DSO_OFFSET, 0, NULL},
    {"srcline", FIELD_SOURCE_LINE, 0, NULL},
    {"iregs", FIELD_REGISTERS, PERF_SAMPLE_REGS_INTR, NULL},
    {"uregs", FIELD_USER_REGISTERS, PERF_SAMPLE_REGS_USER, NULL},
    {"brstack", FIELD_BRANCHES, PERF_SAMPLE_BRANCH_STACK, "Record with -b."},
    {"brstacksym", FIELD_BRANCH_SYMBOLS, PERF_SAMPLE_BRANCH_STACK, "Record with -b."},
    {"brstackoff", FIELD_BRANCH_OFFSETS, PERF_SAMPLE_BRANCH_STACK, "Record with -b."},
    {"insnlen", FIELD_INSTRUCTION_SIZE, 0, NULL},
    {"insn", FIELD_INSTRUCTION, 0, NULL},
    {"phys_addr", FIELD_PHYSICAL_ADDRESS, PERF_SAMPLE_PHYS_ADDR, NULL},
    {"data_page_size", FIELD_DATA_PAGE, PERF_SAMPLE_DATA_PAGE_SIZE, NULL},
    {"code_page_size", FIELD_CODE_PAGE, PERF_SAMPLE_CODE_PAGE_SIZE, NULL},
};

/* perf's others. Taking one away is no error. */
static const struct {
    const char *name, *remedy;
} lacking[] = {
    {"brstackinsn", "Use brstacksym, and 'ferv annotate' for the instructions."},
    {"brstackinsnlen", "Use brstacksym, and 'ferv annotate' for the instructions."},
    {"brstackdisasm", "Use brstacksym, and 'ferv annotate' for the instructions."},
    {"disasm", "Use insn, and 'ferv annotate' for the text."},
    {"brcntr", "-D prints a sample's bytes."},
    {"retire_lat", "-D prints a sample's bytes."},
    {"cgroup", "Choose a cgroup with 'ferv record -G'."},
    {"machine_pid", "Record inside the guest."},
    {"vcpu", "Record inside the guest."},
    {"srccode", "Use srcline, and 'ferv annotate' for the text."},
    {"metric", "Use 'ferv stat -I'."},
    {"bpf-output", "-D prints a sample's bytes."},
    {"callindent", "It is for hardware traces, which ferv does not decode."},
    {"synth", "It is for hardware traces, which ferv does not decode."},
    {"ipc", "It is for hardware traces, which ferv does not decode."},
};

/* In the order of the attr's types. */
static const char *const type_names[FIELD_TYPES] = {"hw",  "sw",    "trace", "cache",
                                                    "raw", "break", "synth"};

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

static struct error *choose_field(struct field_wish *wish, const char *word)
{
    const char *name = word + (*word == '+' || *word == '-');
    wish->is_exact |= name == word;
    array_each (row, fields) {
        if (text_equal(name, row->name)) {
            *(*word == '-' ? &wish->removed : &wish->added) |= row->field;
            return NULL;
        }
    }
    array_each (row, lacking)
        if (text_equal(name, row->name))
            return *word == '-' ? NULL
                                : error_remedy(error_usage("script lacks perf's field %s", name),
                                               "%s", row->remedy);
    return unknown_field(name);
}

static struct error *choose_fields(struct field_wish *wish, const char *text)
{
    string_vec words = {0};
    text_split(&words, text, ", ");
    struct error *error = words.count ? NULL : unknown_field(text);
    for (size_t i = 0; i < words.count && !error; i++)
        error = choose_field(wish, words.items[i]);
    string_vec_deinit(&words);
    return error;
}

struct error *field_choice_parse(struct field_choice *choice, const char *text)
{
    const char *colon = strchr(text, ':');
    if (!colon) {
        array_each (wish, choice->of_type) {
            if (choice->as_perf && *text != '+' && *text != '-') /* its last list counts */
                *wish = (struct field_wish){0};
            TRY(choose_fields(wish, text));
        }
        return NULL;
    }
    AUTO_FREE char *type = xstrndup(text, (size_t)(colon - text));
    for (size_t i = 0; i < FIELD_TYPES; i++) {
        struct field_wish *wish = &choice->of_type[i];
        if (!type_names[i] || !text_equal(type, type_names[i]))
            continue;
        if (colon[1] != '+' && colon[1] != '-')
            *wish = (struct field_wish){.is_exact = true};
        return colon[1] ? choose_fields(wish, colon + 1) : NULL;
    }
    return error_remedy(error_usage("unknown type of event '%s'", type),
                        "The types are hw, sw, trace, cache, raw and break.");
}

static const struct field_wish *wish_for(const struct field_choice *choice,
                                         const struct perf_event_attr *attr)
{
    return &choice->of_type[attr->type <= PERF_TYPE_BREAKPOINT ? attr->type : FIELD_TYPES - 1];
}

/* Tools such as BOLT look for perf's sentence, to learn what a recording lacks. */
static struct error *missing_in_perfs_words(const struct event *event, const char *name)
{
    AUTO_FREE char *upper = xstrdup(name);
    for (char *letter = upper; *letter; letter++)
        *letter = *letter >= 'a' ? (char)(*letter - 'a' + 'A') : *letter;
    return error_new(
        "Samples for '%s' event do not have %s attribute set. Cannot print '%s' field.",
        event->name, upper, name);
}

struct error *field_choice_check(const struct field_choice *choice, const struct evlist *events)
{
    u64 recorded = 0;
    vec_each (event, &events->events)
        recorded |= event->attr.sample_type;
    vec_each (event, &events->events) {
        array_each (row, fields) {
            if (!(wish_for(choice, &event->attr)->added & row->field) || !row->needs ||
                (row->needs & recorded))
                continue;
            return error_remedy(
                choice->as_perf
                    ? missing_in_perfs_words(event, row->name)
                    : error_new("the samples of this recording have no '%s'", row->name),
                "%s", row->remedy ? row->remedy : "Leave it out of -F.");
        }
    }
    return NULL;
}

static unsigned usual_fields(const struct field_choice *choice, const struct perf_event_attr *attr)
{
    unsigned place = FIELD_IP | FIELD_SYMBOL | FIELD_SYMBOL_OFFSET | FIELD_DSO;
    unsigned usual = FIELD_COMM | FIELD_TID | FIELD_CPU | FIELD_TIME | FIELD_EVENT;
    if (attr->type == PERF_TYPE_TRACEPOINT)
        return usual | FIELD_TRACE | (attr->sample_type & PERF_SAMPLE_CALLCHAIN ? place : 0);
    if (choice->omits_cpu && !(attr->sample_type & PERF_SAMPLE_RAW))
        usual &= ~(unsigned)FIELD_CPU;
    if (attr->type == PERF_TYPE_RAW && choice->as_perf)
        usual |= FIELD_ADDRESS | FIELD_DATA_SOURCE | FIELD_WEIGHT | FIELD_INSTRUCTION_LATENCY |
                 FIELD_PHYSICAL_ADDRESS | FIELD_DATA_PAGE | FIELD_CODE_PAGE;
    return usual | FIELD_PERIOD | place;
}

unsigned field_choice_apply(const struct field_choice *choice, const struct perf_event_attr *attr)
{
    const struct field_wish *wish = wish_for(choice, attr);
    unsigned chosen =
        ((wish->is_exact ? 0 : usual_fields(choice, attr)) | wish->added) & ~wish->removed;
    array_each (row, fields)
        if (row->needs && !(row->needs & attr->sample_type))
            chosen &= ~(unsigned)row->field;
    return chosen | (chosen & FIELD_DSO_OFFSET ? FIELD_DSO : 0);
}

bool field_choice_hides(const struct field_choice *choice, const struct perf_event_attr *attr)
{
    return wish_for(choice, attr)->is_exact && !wish_for(choice, attr)->added;
}

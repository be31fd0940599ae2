#include "view/records/attr_fields.h"

#include <inttypes.h>

#define FLAGS_OFFSET 40
#define PRECISION_BIT 15

struct attr_field {
    const char *name;
    u64 value;
    const char *bits; /* their names from the lowest; "" for hexadecimal, NULL for decimal */
};

static const char *put_word(buffer *line, const char *words, bool is_wanted)
{
    size_t length = strcspn(words, " ");
    if (is_wanted)
        buffer_put(line, words, length);
    return words + length + (words[length] == ' ');
}

static void put_field(buffer *line, const struct attr_field *field, const char *equals)
{
    if (!field->value)
        return;
    buffer_printf(line, ", %s%s", field->name, equals);
    if (!field->bits)
        buffer_number(line, field->value, 10, 0, 0);
    else if (!*field->bits)
        buffer_printf(line, "%#" PRIx64, field->value);
    size_t start = line->count;
    u64 left = field->value;
    for (const char *names = field->bits; names && *names; left >>= 1) {
        buffer_text(line, (left & 1) && line->count > start ? "|" : "");
        names = put_word(line, names, left & 1);
    }
}

/* By their bits, as the build machine's headers may not know the later ones. */
static void put_flags(buffer *line, const struct perf_event_attr *attr, const char *equals)
{
    const char *names =
        "disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle "
        "mmap "
        "comm freq inherit_stat enable_on_exec task watermark precise_ip mmap_data sample_id_all "
        "exclude_host exclude_guest exclude_callchain_kernel exclude_callchain_user mmap2 "
        "comm_exec "
        "use_clockid context_switch write_backward namespaces ksymbol bpf_event aux_output cgroup "
        "text_poke build_id inherit_thread remove_on_exec sigtrap";
    u64 flags;
    memcpy(&flags, (const u8 *)attr + FLAGS_OFFSET, sizeof(flags));
    for (unsigned bit = 0, width; *names; bit += width) {
        width = bit == PRECISION_BIT ? 2 : 1;
        u64 value = flags >> bit & (BIT(width) - 1);
        buffer_text(line, value ? ", " : "");
        names = put_word(line, names, value);
        if (value)
            buffer_printf(line, "%s%" PRIu64, equals, value);
    }
}

void attr_put_fields(buffer *line, const struct perf_event_attr *attr, const char *equals)
{
    const struct attr_field first[] = {
        {"type", attr->type, NULL},
        {"size", attr->size, NULL},
        {"config", attr->config, ""},
        {"{ sample_period, sample_freq }", attr->sample_period, NULL},
        {"sample_type", attr->sample_type, SAMPLE_TYPE_NAMES},
        {"read_format", attr->read_format, "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST"},
    };
    const struct attr_field last[] = {
        {"{ wakeup_events, wakeup_watermark }", attr->wakeup_events, NULL},
        {"bp_type", attr->bp_type, NULL},
        {"{ bp_addr, config1 }", attr->config1, ""},
        {"{ bp_len, config2 }", attr->config2, ""},
        {"branch_sample_type", attr->branch_sample_type, BRANCH_TYPE_NAMES},
        {"sample_regs_user", attr->sample_regs_user, ""},
        {"sample_stack_user", attr->sample_stack_user, NULL},
        {"clockid", (u64)attr->clockid, NULL},
        {"sample_regs_intr", attr->sample_regs_intr, ""},
        {"aux_watermark", attr->aux_watermark, NULL},
        {"sample_max_stack", attr->sample_max_stack, NULL},
    };
    array_each (field, first)
        put_field(line, field, equals);
    put_flags(line, attr, equals);
    array_each (field, last)
        put_field(line, field, equals);
}

#include "event/waiting.h"

/* The fields of a code; see docs/file-format.md. The state is in its lowest two bits. */
#define STATE_MASK 3
#define KIND_SHIFT 2
#define KIND_MASK 0x1f
#define IS_ESTIMATE BIT(7)
#define CALL_SHIFT 8
#define IS_CODE BIT(24)
#define IS_SHARED BIT(25)
#define IS_OWNED BIT(26)

u32 wait_label_code(struct wait_label label)
{
    u32 code = IS_CODE | label.state;
    if (label.state == STATE_BLOCKED)
        code |= label.kind << KIND_SHIFT;
    if (label.state == STATE_BLOCKED && label.kind >= CAUSE_CALL)
        code |= syscall_id(label.call) << CALL_SHIFT | (label.is_estimate ? IS_ESTIMATE : 0);
    if (label.state == STATE_BLOCKED && label.kind == CAUSE_FUTEX)
        code |= label.futex.is_owned ? IS_OWNED : label.futex.is_shared ? IS_SHARED : 0;
    return code;
}

struct wait_label wait_label_of_code(u32 code)
{
    struct wait_label label = {code & STATE_MASK,
                               code >> KIND_SHIFT & KIND_MASK,
                               syscall_by_id((u16)(code >> CALL_SHIFT)),
                               code & IS_ESTIMATE,
                               {code & IS_SHARED, code & IS_OWNED}};
    return label.state && label.kind < CAUSE_KIND_COUNT
               ? label
               : (struct wait_label){.state = STATE_BLOCKED};
}

/* What tells it from the usual wait in its call. */
static const char *detail_of(struct wait_label label)
{
    if (label.kind == wait_cause_of_call(label.call, NULL).kind)
        return label.futex.is_owned ? ": owned" : label.futex.is_shared ? ": shared" : "";
    return label.kind == CAUSE_JOIN         ? ": join"
           : label.kind == CAUSE_FILE_LOCK  ? ": lease"
           : label.kind == CAUSE_DESCRIPTOR ? ": no lock"
                                            : ": sleep";
}

char *wait_label_name(struct wait_label label)
{
    if (label.state != STATE_BLOCKED)
        return xstrdup(label.state == STATE_RUNNING ? "[ran between samples]" : "[runnable]");
    if (label.kind < CAUSE_CALL || !label.call)
        return xstrdup(label.kind == CAUSE_PAGE_FAULT  ? "[blocked on a page fault]"
                       : label.kind == CAUSE_TOO_SHORT ? "[blocked: too short to catch a stack]"
                                                       : "[blocked]");
    return xasprintf("[blocked in %s%s%s]", label.call->name, detail_of(label),
                     label.is_estimate ? ", short waits" : "");
}

u64 wait_label_address(struct wait_label label)
{
    return WAIT_LABELS_START + (u64)wait_label_code(label) * WAIT_LABEL_SIZE;
}

u32 wait_code_at(u64 address)
{
    u32 code = (u32)address / WAIT_LABEL_SIZE;
    return address_is_wait_label(address) && (code & IS_CODE) ? code : 0;
}

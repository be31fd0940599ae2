#include "event/data_source.h"

#define ANSWER_HIT 2
#define ANSWER_MISS 4

/* `names` are those of the bits from 1 up, as bit 0 means "not available". Returns whether any is
 * set. */
static bool put_bits(buffer *text, u64 bits, const char *const *names, size_t count)
{
    size_t start = text->count;
    for (size_t i = 0; i < count; i++)
        if ((bits & BIT(i + 1)) && names[i])
            buffer_printf(text, "%s%s", text->count > start ? " or " : "", names[i]);
    return text->count > start;
}

#define PUT_BITS(text, bits, ...)                                                                  \
    put_bits(text, bits, (const char *const[]){__VA_ARGS__},                                       \
             ARRAY_SIZE(((const char *const[]){__VA_ARGS__})))

static bool put_answer(buffer *text, u64 bits)
{
    buffer_text(text, bits & ANSWER_HIT ? " hit" : bits & ANSWER_MISS ? " miss" : "");
    return true;
}

/* Newer kernels give a number as well as the bits, and it says more. */
static bool put_level(buffer *text, u64 source)
{
    static const char *const numbered[16] = {
        [1] = "L1",          "L2",      "L3",       "L4",  "L2 MHB",
        "Memory-side Cache", "L0",      "Uncached", "CXL", "I/O",
        "Any cache",         "LFB/MAB", "RAM",      "PMEM"};
    u64 bits = source >> 5 & 0x3fff;
    const char *name = numbered[source >> 33 & 0xf];
    if (name)
        buffer_printf(text, "%s%s", source >> 37 & 1 ? "Remote " : "", name);
    return (name || PUT_BITS(text, bits, NULL, NULL, "L1", "LFB/MAB", "L2", "L3", "Local RAM",
                             "Remote RAM (1 hop)", "Remote RAM (2 hops)", "Remote Cache (1 hop)",
                             "Remote Cache (2 hops)", "I/O", "Uncached")) &&
           put_answer(text, bits);
}

static bool put_aspect(buffer *text, u64 source, enum data_aspect aspect)
{
    switch (aspect) {
    case DATA_OPERATION:
        return PUT_BITS(text, source, "LOAD", "STORE", "PFETCH", "EXEC");
    case DATA_LEVEL:
        return put_level(text, source);
    case DATA_SNOOP:
        return PUT_BITS(text, (source >> 19 & 0x1f) | (source >> 38 & 3) << 5, "None", "Hit",
                        "Miss", "HitM", "Fwd", "Peer");
    case DATA_TLB:
        return PUT_BITS(text, source >> 26, NULL, NULL, "L1", "L2", "Walker", "Fault") &&
               put_answer(text, source >> 26);
    case DATA_LOCK:
        buffer_text(text, source >> 24 & 1 || !source ? "N/A" : source >> 24 & 2 ? "Yes" : "No");
        return true;
    default:
        return PUT_BITS(text, source >> 40, "Data", "Addr");
    }
}

void data_source_put(buffer *text, u64 source, enum data_aspect aspect)
{
    if (!put_aspect(text, source, aspect))
        buffer_text(text, "N/A");
}

void data_source_put_all(buffer *text, u64 source)
{
    static const char *const labels[] = {"OP", "LVL", "SNP", "TLB", "LCK", "BLK"};
    for (enum data_aspect aspect = 0; aspect < DATA_ASPECT_COUNT; aspect++) {
        buffer_printf(text, "|%s ", labels[aspect]);
        data_source_put(text, source, aspect);
    }
}

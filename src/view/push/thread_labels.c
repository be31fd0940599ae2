#include "view/push/thread_labels.h"

#include <ctype.h>

#include "base/clock.h"
#include "base/text.h"

#define MOST_EXACT 200
#define MOST_LABELS 400
#define LIFE (3600 * SECOND)

void thread_labels_age(struct thread_labels *labels, u64 now)
{
    if (now - labels->since < LIFE)
        return;
    thread_labels_deinit(labels);
    *labels = (struct thread_labels){.since = now};
}

/* NULL if it is new and there are `most` already. */
static const char *admit(struct thread_labels *labels, const char *label, size_t most)
{
    if (labels->given.entries.count < most)
        return strpool_add(&labels->given, label);
    vec_each (entry, &labels->given.entries)
        if (text_equal(entry->text, label))
            return entry->text;
    return NULL;
}

const char *thread_labels_get(struct thread_labels *labels, const char *name)
{
    const char *label = admit(labels, name, MOST_EXACT);
    if (label)
        return label;
    AUTO_BUFFER pattern = {0};
    for (const char *at = name; *at; at++)
        if (!isdigit((u8)at[0]) || !isdigit((u8)at[1]))
            buffer_u8(&pattern, isdigit((u8)*at) ? '*' : (u8)*at);
    label = admit(labels, buffer_as_text(&pattern), MOST_LABELS);
    return label ? label : admit(labels, "[other]", SIZE_MAX);
}

void thread_labels_deinit(struct thread_labels *labels)
{
    strpool_deinit(&labels->given);
}

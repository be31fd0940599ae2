#include "view/push/outbox.h"

#include "base/limits.h"
#include "view/push/pyroscope.h"

#define FIRST_PAUSE (500 * MILLISECOND)
#define LONGEST_PAUSE (60 * SECOND)
#define YOUTH_MINUTES 10
#define MOST_BYTES (64 * MIB)

void outbox_init(struct outbox *outbox, const struct diag *diag)
{
    *outbox = (struct outbox){.diag = diag, .pause = FIRST_PAUSE};
}

/* Counts a parcel, says what it lost, and frees it. */
static void settle(struct outbox *outbox, struct outbox_entry *entry, const char *why)
{
    size_t parts = entry->parcel.parts.count;
    bool is_whole = parts && entry->accepted == parts;
    ++*(is_whole ? &outbox->totals.sent : &outbox->totals.dropped);
    outbox->totals.partly_sent += !is_whole && entry->accepted;
    if (!entry->accepted)
        diag_warn(outbox->diag, "gave up %s: %s", entry->parcel.name, why);
    else if (!is_whole)
        diag_warn(outbox->diag, "gave up %zu of the %zu parts of %s: %s", parts - entry->accepted,
                  parts, entry->parcel.name, why);
    parcel_deinit(&entry->parcel);
}

static void remove_entry(struct outbox *outbox, struct outbox_entry *entry, const char *why)
{
    settle(outbox, entry, why);
    vec_remove(&outbox->entries, (size_t)(entry - outbox->entries.items), 1);
}

void outbox_deinit(struct outbox *outbox)
{
    vec_each (entry, &outbox->entries)
        settle(outbox, entry, OUTBOX_NO_TIME);
    vec_deinit(&outbox->entries);
}

static bool is_overfull(const struct outbox *outbox)
{
    size_t bytes = 0;
    vec_each (entry, &outbox->entries)
        vec_each (part, &entry->parcel.parts)
            bytes += part->body.count;
    return outbox->entries.count > OUTBOX_MOST_PARCELS || bytes > MOST_BYTES;
}

void outbox_add(struct outbox *outbox, struct parcel parcel, u64 since)
{
    if (!parcel.parts.count) {
        parcel_deinit(&parcel);
        return;
    }
    vec_push(&outbox->entries, (struct outbox_entry){.parcel = parcel, .since = since});
    while (outbox->entries.count > 1 && is_overfull(outbox))
        remove_entry(outbox, outbox->entries.items, OUTBOX_NO_ROOM);
}

void outbox_add_lost(struct outbox *outbox, struct parcel parcel, const char *why)
{
    settle(outbox, &(struct outbox_entry){.parcel = parcel}, why);
}

static struct outbox_entry *least_failed(const struct outbox *outbox)
{
    struct outbox_entry *best = outbox->entries.items;
    vec_each (entry, &outbox->entries)
        best = entry->failures < best->failures ? entry : best;
    return best;
}

static void drop_the_old(struct outbox *outbox, u64 now)
{
    for (size_t i = 0; i < outbox->entries.count;) {
        struct outbox_entry *entry = &outbox->entries.items[i];
        if (entry->failures && now - entry->since > SECOND * 60 * YOUTH_MINUTES)
            remove_entry(outbox, entry,
                         "the server did not take it in " LIMIT_TEXT(YOUTH_MINUTES) " minutes");
        else
            i++;
    }
}

const struct parcel_part *outbox_next(struct outbox *outbox, u64 now, u64 *due)
{
    *due = UINT64_MAX;
    drop_the_old(outbox, now);
    if (!outbox->entries.count)
        return NULL;
    const struct outbox_entry *entry = least_failed(outbox);
    const struct parcel_part *part = &entry->parcel.parts.items[entry->next];
    /* The server has earned this part's bytes since it charged the last, however late that came. */
    *due = outbox->last_answer + part->size * SECOND / PYROSCOPE_BYTES_A_SECOND;
    *due = entry->failures ? MAX(*due, outbox->retry_time) : *due;
    return *due <= now ? part : NULL;
}

/* No answer, the server's own fault, a time-out or too many requests. */
static bool may_pass(long status)
{
    return !status || status >= 500 || status == 408 || status == 429;
}

static void end_pause(struct outbox *outbox)
{
    outbox->retry_time = 0;
    outbox->pause = FIRST_PAUSE;
}

void outbox_answer(struct outbox *outbox, long status, u64 now)
{
    struct outbox_entry *entry = least_failed(outbox);
    outbox->last_answer = now;
    if (!status && outbox->is_closing) {
        remove_entry(outbox, entry, "the server did not answer");
        return;
    }
    if (may_pass(status)) {
        entry->failures++;
        outbox->retry_time = now + outbox->pause;
        outbox->pause = MIN(2 * outbox->pause, LONGEST_PAUSE);
        return;
    }
    if (status / 100 == 2) {
        entry->accepted++;
        end_pause(outbox);
    }
    entry->failures = 0;
    buffer_deinit(&entry->parcel.parts.items[entry->next++].body);
    if (entry->next == entry->parcel.parts.count)
        remove_entry(outbox, entry, "the server refused it");
}

void outbox_close(struct outbox *outbox)
{
    if (!outbox->is_closing)
        end_pause(outbox);
    outbox->is_closing = true;
}

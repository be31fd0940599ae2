#include "pipeline/interpreted/steadiness.h"

#define FEWEST_RETURNS 12
#define RETURNS_FOR_A_STRAY 100
#define RETURNS_FOR_A_GLANCE 8 /* once a place has had its first ones */
#define MOST_PLACES (256 * KIB)

static void list_places(const script_frames *frames, u64_vec *places)
{
    u64 hash = 0;
    places->count = 0;
    for (size_t i = frames->count; i--;) {
        const struct script_frame *frame = &frames->items[i];
        if (!places->count)
            vec_push(places, 0);
        places->items[0] = ~hash_mix(hash, frame->frame.address / INTERPRETED_LINES);
        hash = hash_mix(hash, frame->frame.address);
        if (!i || frames->items[i - 1].is_entry)
            vec_push(places, hash);
    }
}

static bool agree(const u64_vec *now, const u64_vec *then, size_t index)
{
    return index < MIN(now->count, then->count) && now->items[index] == then->items[index];
}

static bool was_there(const struct recent_places *recent, size_t ago, size_t index)
{
    return agree(&recent->readings[0], &recent->readings[ago], index);
}

void steadiness_note(place_records *records, struct recent_places *recent,
                     const script_frames *frames)
{
    u64_vec *readings = recent->readings, oldest = readings[2];
    readings[2] = readings[1];
    readings[1] = readings[0];
    readings[0] = oldest;
    list_places(frames, readings);
    if (records->count > MOST_PLACES)
        table_deinit(records);
    for (size_t i = 0; i < readings->count; i++) {
        bool has_glance = recent->glance.count && was_there(recent, 1, i);
        if (!has_glance && !was_there(recent, 2, i))
            continue;
        struct place_record *record = table_get(records, readings->items[i]);
        record->returns++;
        record->glances += has_glance;
        record->strays += !agree(readings, has_glance ? &recent->glance : &readings[1], i);
    }
    recent->glance.count = 0;
}

/* NULL unless the last two readings were both at this place, and it has a record. */
static const struct place_record *record_of_stay(const place_records *records,
                                                 const struct recent_places *recent, size_t index)
{
    return was_there(recent, 1, index) ? table_find(records, recent->readings->items[index]) : NULL;
}

bool steadiness_wants_glance(const place_records *records, const struct recent_places *recent)
{
    for (size_t i = 0; i < recent->readings->count; i++) {
        const struct place_record *record = record_of_stay(records, recent, i);
        if (record && record->glances < FEWEST_RETURNS + record->returns / RETURNS_FOR_A_GLANCE)
            return true;
    }
    return false;
}

void steadiness_note_glance(struct recent_places *recent, const script_frames *frames)
{
    list_places(frames, &recent->glance);
}

static bool is_steady(const place_records *records, const struct recent_places *recent,
                      size_t index)
{
    const struct place_record *record = record_of_stay(records, recent, index);
    return record && record->returns >= FEWEST_RETURNS &&
           record->strays <= record->returns / RETURNS_FOR_A_STRAY;
}

bool steadiness_of_stack(const place_records *records, const struct recent_places *recent)
{
    return is_steady(records, recent, 0);
}

bool steadiness_of_group(const place_records *records, const struct recent_places *recent,
                         size_t group)
{
    return is_steady(records, recent, group + 1);
}

void recent_places_deinit(struct recent_places *recent)
{
    array_each (reading, recent->readings)
        vec_deinit(reading);
    vec_deinit(&recent->glance);
}

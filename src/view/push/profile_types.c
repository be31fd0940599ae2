#include "view/push/profile_types.h"

#include <ctype.h>

#include "base/text.h"
#include "event/heap.h"
#include "event/waiting.h"
#include "view/push/pyroscope.h"

#define LONGEST_TYPE 200
#define WALL_TIME "wall"

/* As Go's runtime has them, which is what Pyroscope's views know. */
static const char *const heap_types[HEAP_EVENT_COUNT] = {[HEAP_BYTES] = "alloc_space",
                                                         [HEAP_COUNT] = "alloc_objects",
                                                         [HEAP_AT_PEAK] = "inuse_space_at_peak",
                                                         [HEAP_AT_EXIT] = "inuse_space",
                                                         [HEAP_MAPPED_BYTES] = "mapped_space"};

static const char *heap_type(const struct event *event)
{
    static const char *const names[] = HEAP_EVENT_NAMES;
    array_each (name, names)
        if (text_equal(event->name, *name))
            return heap_types[name - names];
    return NULL;
}

/* The type that Pyroscope's users know this kind of event by, or NULL. */
static const char *usual_type(const struct event *event)
{
    if (text_equal(event->name, WALL_EVENT))
        return WALL_TIME;
    return event_counts_time(&event->attr) ? PPROF_CPU_TIME : heap_type(event);
}

static bool is_kept_for_others(const char *type)
{
    array_each (each, heap_types)
        if (text_equal(type, *each))
            return true;
    return text_equal(type, PPROF_CPU_TIME) || text_equal(type, WALL_TIME) ||
           text_equal(type, PPROF_COUNTS);
}

/* NULL if another event has it. */
static const char *claim(struct profile_types *types, const char *type)
{
    size_t claimed = types->names.entries.count;
    const char *kept = strpool_add(&types->names, type);
    return types->names.entries.count > claimed ? kept : NULL;
}

/* "cpu_core/cycles/P" gives "cpu_core_cycles_P". */
static void put_words(buffer *type, const char *name)
{
    for (; *name && type->count < LONGEST_TYPE; name++)
        if (isalnum((u8)*name))
            buffer_u8(type, (u8)*name);
        else if (type->count && *vec_last(type) != '_')
            buffer_u8(type, '_');
    type->count -= type->count && *vec_last(type) == '_';
}

static const char *claim_own_type(struct profile_types *types, const char *name)
{
    AUTO_BUFFER words = {0};
    put_words(&words, name);
    const char *stem = buffer_as_text(&words), *start = isalpha((u8)*stem) ? "" : "event_";
    for (unsigned number = 1;; number++) {
        AUTO_FREE char *type = xasprintf(number > 1 ? "%s%s_%u" : "%s%s", start, stem, number);
        const char *claimed = is_kept_for_others(type) ? NULL : claim(types, type);
        if (claimed)
            return claimed;
    }
}

void profile_types_init(struct profile_types *types, const struct evlist *events)
{
    *types = (struct profile_types){0};
    vec_each (event, &events->events) {
        const char *usual = usual_type(event), *name = usual ? claim(types, usual) : NULL;
        /* The heap's events share a period type, so their counts of samples would be added up. */
        bool is_heap = name && heap_type(event);
        struct pprof_type type = {name ? name : claim_own_type(types, event->name),
                                  pprof_unit(event_unit(event))};
        vec_push(
            &types->styles,
            (struct pprof_style){
                .has_counts = !is_heap,
                .weight = type,
                .period = is_heap ? (struct pprof_type){"space", pprof_unit(UNIT_BYTES)} : type,
                .is_brief = true,
                .longest_string = PYROSCOPE_STRING});
    }
}

void profile_types_deinit(struct profile_types *types)
{
    vec_deinit(&types->styles);
    strpool_deinit(&types->names);
}

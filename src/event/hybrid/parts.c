#include "event/hybrid/parts.h"

#include "base/text.h"
#include "event/hybrid/spelling.h"
#include "event/names.h"

/* Far more than a CPU can count. It bounds the search, which compares every pair. */
#define MOST_CANDIDATES 1024

/* An event of one kind of core. */
struct candidate {
    struct event *event;
    struct spelling spelling;
    size_t first; /* the candidate that heads its family */
    u64 kinds;    /* of such a head: a bit for each PMU in the family */
};

typedef VEC(struct candidate) candidate_list;

static bool is_generic(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

static bool is_same_generic(const struct perf_event_attr *a, const struct perf_event_attr *b)
{
    return a->type == b->type && !((a->config ^ b->config) & CONFIG_EVENT_MASK);
}

static bool has_pmu_in_config(const struct perf_event_attr *attr)
{
    return is_generic(attr) && attr->config >> CONFIG_PMU_SHIFT;
}

/* The name of its kind of core, or NULL if it has none. The caller frees. */
static char *kind_of(const struct evlist *list, const struct perf_event_attr *attr,
                     const struct spelling *spelling)
{
    if (!event_is_hardware(attr))
        return NULL;
    if (spelling->pmu)
        return xstrdup(spelling->pmu);
    u32 type = event_pmu_type(attr);
    vec_each (pmu, &list->pmu_names)
        if (type && pmu->type == type)
            return xstrdup(pmu->name);
    return has_pmu_in_config(attr) ? xasprintf("pmu%u", type) : NULL;
}

static struct event_part *create_part(const struct candidate *candidate, u32 index, const char *pmu)
{
    struct event_part *part = xalloc(sizeof(*part));
    const struct spelling *spelling = &candidate->spelling;
    const char *name = candidate->event->name;
    *part = (struct event_part){.event = index,
                                .pmu = xstrdup(pmu),
                                .name = spelling->pmu || !spelling_is_symbolic(spelling)
                                            ? xstrdup(name)
                                            : spelling_join(spelling, pmu),
                                .recorded_name = xstrdup(name),
                                .first = part,
                                .unit_time = 1};
    return part;
}

static void find_candidates(struct evlist *list, candidate_list *candidates)
{
    string_vec kinds = {0};
    for (u32 i = 0; i < list->events.count && candidates->count < MOST_CANDIDATES; i++) {
        struct candidate candidate = {&list->events.items[i], .first = candidates->count};
        spelling_init(&candidate.spelling, candidate.event->name);
        AUTO_FREE char *pmu = kind_of(list, &candidate.event->attr, &candidate.spelling);
        size_t kind = 0;
        while (pmu && kind < kinds.count && !text_equal(kinds.items[kind], pmu))
            kind++;
        if (!pmu || kind == MOST_CORE_KINDS) {
            spelling_deinit(&candidate.spelling);
            continue;
        }
        if (kind == kinds.count)
            vec_push(&kinds, xstrdup(pmu));
        candidate.kinds = BIT(kind);
        candidate.event->part = create_part(&candidate, i, pmu);
        vec_push(candidates, candidate);
    }
    string_vec_deinit(&kinds);
}

static bool name_the_same(const struct spelling *a, const struct spelling *b)
{
    return spellings_agree(a, b, MAX(a->terms.count, b->terms.count)) && spelling_is_symbolic(a);
}

/* exclude_guest is not compared, as recorders drop it on a PMU that refuses it. */
static bool count_the_same(const struct candidate *a, const struct candidate *b)
{
    const struct perf_event_attr *x = &a->event->attr, *y = &b->event->attr;
    return x->exclude_user == y->exclude_user && x->exclude_kernel == y->exclude_kernel &&
           x->exclude_host == y->exclude_host && x->exclude_idle == y->exclude_idle &&
           (!is_generic(x) || !is_generic(y) || is_same_generic(x, y)) &&
           name_the_same(&a->spelling, &b->spelling);
}

static bool sample_alike(const struct candidate *a, const struct candidate *b)
{
    const struct perf_event_attr *x = &a->event->attr, *y = &b->event->attr;
    return x->freq == y->freq && x->sample_period == y->sample_period &&
           text_equal(a->spelling.letters, b->spelling.letters);
}

static void join_families(candidate_list *candidates, bool only_alike)
{
    struct candidate *all = candidates->items;
    for (size_t i = 0; i < candidates->count; i++) {
        for (size_t j = i + 1; all[i].first == i && j < candidates->count; j++) {
            if (all[j].first != j || (all[i].kinds & all[j].kinds) ||
                (only_alike && !sample_alike(&all[i], &all[j])) ||
                !count_the_same(&all[i], &all[j]))
                continue;
            all[i].kinds |= all[j].kinds;
            vec_each (member, candidates)
                member->first = member->first == j ? i : member->first;
        }
    }
}

/* The whole promises no more precision than all its parts have. */
static void link_family(candidate_list *candidates, size_t first)
{
    const struct candidate *head = &candidates->items[first], *weakest = head;
    struct event_part *last = head->event->part;
    vec_each (member, candidates) {
        if (member->first != first || member == head)
            continue;
        member->event->part->first = last->first;
        last = last->next = member->event->part;
        if (member->event->attr.precise_ip < weakest->event->attr.precise_ip)
            weakest = member;
    }
    if (weakest->spelling.terms.count && !head->event->whole)
        head->event->whole = xstrdup(weakest->spelling.terms.items[0]);
    if (event_is_merged(head->event))
        event_rename(head->event, spelling_join(&weakest->spelling, NULL));
}

void evlist_merge_parts(struct evlist *list)
{
    candidate_list candidates = {0};
    find_candidates(list, &candidates);
    /* With cycles:pp beside cycles, each must find its own like before precision is overlooked. */
    join_families(&candidates, true);
    join_families(&candidates, false);
    for (size_t i = 0; i < candidates.count; i++)
        if (candidates.items[i].first == i)
            link_family(&candidates, i);
    vec_each (candidate, &candidates)
        spelling_deinit(&candidate->spelling);
    vec_deinit(&candidates);
}

void evlist_split_parts(struct evlist *list)
{
    vec_each (event, &list->events) {
        if (!event->part)
            continue;
        if (event_is_absorbed(event) || event->part->next) {
            event_rename(event, xstrdup(event->part->name));
            event->part->was_split = true;
        }
        event->part->first = event->part;
        event->part->next = NULL;
    }
}

/* An ARM machine's PMU has a name of the same form whether or not there is another. */
bool event_is_of_one_kind(const struct event *event)
{
    return event->part && !event_is_merged(event) &&
           (event->part->was_split || has_pmu_in_config(&event->attr) ||
            text_starts(event->part->pmu, "cpu_"));
}

unsigned evlist_precision_of(const struct evlist *list, u32 event)
{
    unsigned precision = list->events.items[event].attr.precise_ip;
    for (const struct event_part *part = list->events.items[event].part; part; part = part->next)
        precision = MIN(precision, (unsigned)list->events.items[part->event].attr.precise_ip);
    return precision;
}

/* The numbers of PMUs differ from one boot to the next, so only names can tell. */
bool parts_measure_the_same(const struct event *a, const struct event *b)
{
    if (event_is_of_one_kind(a) != event_is_of_one_kind(b) ||
        (event_is_of_one_kind(a) && !text_equal(a->part->pmu, b->part->pmu)))
        return false;
    if (is_generic(&a->attr) && is_generic(&b->attr))
        return is_same_generic(&a->attr, &b->attr);
    struct spelling x, y;
    spelling_init(&x, a->name);
    spelling_init(&y, b->name);
    bool agree = spelling_is_symbolic(&x) || event_is_merged(a) || event_is_merged(b)
                     ? name_the_same(&x, &y)
                     : a->part && b->part && text_equal(a->part->pmu, b->part->pmu) &&
                           a->attr.config == b->attr.config && a->attr.config1 == b->attr.config1;
    spelling_deinit(&x);
    spelling_deinit(&y);
    return agree;
}

enum fit {
    FIT_NONE,
    FIT_LOOSE,
    FIT_EXACT,
};

static enum fit fit_of(const char *own, const char *name, const struct spelling *asked)
{
    if (text_equal(own, name))
        return FIT_EXACT;
    struct spelling known;
    spelling_init(&known, own);
    bool fits = asked->terms.count && spellings_agree(asked, &known, asked->terms.count) &&
                text_equal(asked->pmu ? asked->pmu : "", known.pmu ? known.pmu : "") &&
                (!*asked->letters || text_equal(asked->letters, known.letters));
    spelling_deinit(&known);
    return fits || (text_starts(own, name) && own[strlen(name)] == ':') ? FIT_LOOSE : FIT_NONE;
}

u32 evlist_find_name(const struct evlist *list, const char *name, bool *is_part)
{
    struct spelling asked;
    enum fit best = FIT_NONE;
    u32 found = NO_EVENT;
    spelling_init(&asked, name);
    *is_part = false;
    for (u32 i = 0; i < list->events.count; i++) {
        const struct event *event = &list->events.items[i];
        enum fit whole = event_is_absorbed(event) ? FIT_NONE : fit_of(event->name, name, &asked);
        enum fit part = event->part ? fit_of(event->part->name, name, &asked) : FIT_NONE;
        if (MAX(whole, part) <= best)
            continue;
        best = MAX(whole, part);
        found = i;
        *is_part = part > whole;
    }
    spelling_deinit(&asked);
    return found;
}

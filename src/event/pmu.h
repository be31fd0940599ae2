/* The PMUs that sysfs describes: their types, the layout of their configs, and their events. */
#pragma once

#include "base/error.h"
#include "event/evlist.h"

struct pmu {
    char *name, *folder;
    u32 type;
    i32_vec cpus; /* empty for all */
    bool is_core, is_uncore;
};

typedef VEC(struct pmu) pmu_list;
typedef VEC(struct perf_event_attr) attr_list;

/* Under /sys, or under SYSFS_PATH if that is set, as for perf. */
void pmus_read(pmu_list *pmus);
void pmus_deinit(pmu_list *pmus);
/* More than one on a hybrid machine. */
size_t pmus_count_cores(const pmu_list *pmus);

/* "uncore_imc" also stands for uncore_imc_0 and uncore_imc_1, and so does "imc". */
bool pmu_matches(const struct pmu *pmu, const char *name);

/* The terms behind one of its events, such as "event=0x3c,umask=1", or NULL. The caller frees. */
char *pmu_alias_terms(const struct pmu *pmu, const char *alias);
void pmu_list_aliases(const struct pmu *pmu, string_vec *aliases);

/* Intel's issue slots, and the top-down metrics that the kernel counts only in their group. */
bool event_is_slots(const struct event *event);
bool event_needs_slots(const struct event *event);

bool pmu_has_term(const struct pmu *pmu, const char *term);
/* Applies one of "umask=0x4", "inv" or an alias, which also brings its scale and unit. */
struct error *pmu_apply_term(const struct pmu *pmu, const char *term,
                             struct event *event) MUST_CHECK;

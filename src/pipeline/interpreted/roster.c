#include "pipeline/interpreted/roster.h"

#include <elf.h>

#include "capture/process/proc.h"
#include "capture/process/process_memory.h"
#include "runtime/runtimes.h"
#include "unwind/kernel/kernel_tables.h"

#define TELLING_MISFITS 100 /* a few come while an interpreter starts */

void roster_init(struct roster *roster, const struct diag *diag)
{
    *roster = (struct roster){.diag = diag};
}

static void tell_kernel(const struct roster *roster, u32 kernel_pid,
                        const struct reader_setup *setup)
{
    if (roster->kernel && kernel_pid) {
        const struct table_store *store = &roster->kernel->modules.store;
        store->put(store->context, PART_READERS, &kernel_pid, setup);
    }
}

void roster_clear(struct roster *roster)
{
    size_t position = 0;
    for (struct roster_entry *entry; (entry = idmap_next(&roster->processes, &position));) {
        tell_kernel(roster, entry->kernel_pid, NULL);
        free(entry);
    }
    idmap_deinit(&roster->processes);
    roster->processes = (struct idmap){0};
    for (u32 i = 0; i < MIN(roster->family_count, READER_FAMILIES); i++)
        tell_kernel(roster, READER_FIRST_FAMILY + i, NULL);
    roster->family_count = 0;
}

void roster_deinit(struct roster *roster)
{
    roster->kernel = NULL;
    roster_clear(roster);
    vec_each (module, &roster->modules)
        if (module->code)
            module->code->interpreter->destroy(module->code);
    vec_deinit(&roster->modules);
}

void roster_remove(struct roster *roster, i32 pid)
{
    AUTO_FREE struct roster_entry *entry = idmap_get(&roster->processes, (u32)pid);
    if (!entry)
        return;
    tell_kernel(roster, entry->kernel_pid, NULL);
    idmap_remove(&roster->processes, (u32)pid);
}

static struct interpreter_code *survey(const struct roster *roster, struct module *module)
{
    struct image *image = module->key.kind == MODULE_FILE ? module_image(module) : NULL;
    struct interpreter_code *code = image ? runtime_detect_interpreter(image) : NULL;
    if (!code)
        return NULL;
    const struct interpreter *interpreter = code->interpreter;
    const char *name = language_facts(interpreter->language)->name;
    if (code->is_known) {
        module->language = interpreter->language;
        return code;
    }
    diag_warn(roster->diag, "%s has only native frames: it is %s %s, and ferv knows %s",
              module->label, name, *code->version ? code->version : "of an unknown version",
              interpreter->versions);
    interpreter->destroy(code);
    return NULL;
}

static const struct interpreter_code *code_of(struct roster *roster, struct module *module)
{
    if (module->id >= roster->modules.count)
        vec_extend_to(&roster->modules, (size_t)module->id + 1);
    struct surveyed_module *known = &roster->modules.items[module->id];
    if (!known->is_surveyed)
        *known = (struct surveyed_module){.is_surveyed = true, .code = survey(roster, module)};
    return known->code;
}

/* While an interpreter starts, attaching would fail, and slowly, at each sample. */
static bool may_run_scripts(const struct roster_entry *entry, const struct sample *sample)
{
    vec_each (frame, &sample->frames)
        if (frame->kind == FRAME_JIT || (frame->module == entry->module &&
                                         loops_include(entry->code, frame->address - entry->bias)))
            return true;
    return walk_is_cut(sample->walk_end);
}

static void note_family(struct roster *roster, const struct roster_entry *entry)
{
    for (u32 i = 0; i < MIN(roster->family_count, READER_FAMILIES); i++)
        if (roster->families[i].setup.birthmark == entry->setup.birthmark)
            return;
    u32 place = roster->family_count++ % READER_FAMILIES;
    roster->families[place] = *entry;
    tell_kernel(roster, READER_FIRST_FAMILY + place, &entry->setup);
}

/* For a process that has ended, and whose frames the kernel has read as its family's. */
static bool take_familys_setup(const struct roster *roster, struct roster_entry *entry)
{
    for (u32 i = 0; i < MIN(roster->family_count, READER_FAMILIES); i++) {
        const struct roster_entry *family = &roster->families[i];
        if (family->module == entry->module && family->bias == entry->bias) {
            memcpy(entry->setup.own, family->setup.own, sizeof(entry->setup.own));
            return true;
        }
    }
    return false;
}

void roster_warn_of_refusal(const struct diag *diag, i32 pid, enum language language)
{
    diag_warn(diag,
              "process %d has only native frames, as ferv may not read its %s's memory. Where "
              "kernel.yama.ptrace_scope is 1, start the program under ferv; else it takes sudo",
              pid, language_facts(language)->name);
}

static bool is_refused(struct roster *roster, const struct module *module,
                       const struct record *record)
{
    struct surveyed_module *known = &roster->modules.items[module->id];
    if (!process_memory_is_refused(record->tid))
        return false;
    if (!known->is_refused)
        roster_warn_of_refusal(roster->diag, record->pid, module->language);
    known->is_refused = true;
    return true;
}

static bool fits(struct roster *roster, struct roster_entry *entry, struct code_reader memory)
{
    const struct interpreter_code *code = entry->code;
    struct surveyed_module *known = &roster->modules.items[entry->module->id];
    bool does_fit = code->interpreter->attach(code, entry->bias, memory, entry->setup.own);
    known->has_fitted |= does_fit;
    if (!known->has_fitted && entry->setup.birthmark && ++known->misfits == TELLING_MISFITS)
        diag_warn(
            roster->diag,
            "%s has only native frames: its memory is not laid out as in other builds of %s %s",
            entry->module->label, language_facts(entry->setup.language)->name, code->version);
    return does_fit;
}

static struct roster_entry *attach(struct roster *roster, const struct record *record,
                                   const struct walked_frame *frame, struct code_reader memory)
{
    struct module *module = frame->module;
    const struct interpreter_code *code = code_of(roster, module);
    struct roster_entry entry = {
        .code = code,
        .module = module,
        .bias = frame->address - provider_address_of(module->names, frame->offset),
        .setup = {.language = module->language, .generation = ++roster->last_generation}};
    if (!may_run_scripts(&entry, &record->sample) || is_refused(roster, module, record))
        return NULL;
    entry.setup.birthmark_at = proc_read_auxiliary(record->tid, AT_RANDOM);
    entry.setup.birthmark = memory_word(memory, entry.setup.birthmark_at);
    bool is_familys =
        !entry.setup.birthmark && record->sample.read_stack && take_familys_setup(roster, &entry);
    if (!is_familys && !fits(roster, &entry, memory))
        return NULL;
    struct roster_entry *kept = xclone(&entry, sizeof(entry));
    idmap_set(&roster->processes, (u32)record->pid, kept);
    return kept;
}

/* The innermost frame that is an interpreter's, or NULL. */
static const struct walked_frame *find_frame(struct roster *roster, struct walked_frames frames)
{
    const struct module *last = NULL;
    vec_each (frame, &frames) {
        if (frame->module != last && frame->module && code_of(roster, frame->module))
            return frame;
        last = frame->module;
    }
    return NULL;
}

const struct roster_entry *roster_find(struct roster *roster, const struct record *record,
                                       struct code_reader memory)
{
    const struct walked_frame *frame = find_frame(roster, record->sample.frames);
    struct roster_entry *entry = idmap_get(&roster->processes, (u32)record->pid);
    if (frame && entry &&
        (frame->module != entry->module ||
         frame->address - entry->bias !=
             provider_address_of(frame->module->names, frame->offset))) {
        roster_remove(roster, record->pid);
        entry = NULL;
    }
    if (frame && !entry)
        entry = attach(roster, record, frame, memory);
    if (entry && !entry->kernel_pid && roster->kernel) {
        entry->kernel_pid = process_views_kernel_pid(&roster->kernel->views, record->pid);
        tell_kernel(roster, entry->kernel_pid, &entry->setup);
        if (entry->setup.birthmark)
            note_family(roster, entry);
    }
    return entry;
}

/*
 * compare_walks RECORDING [SYMFS]
 *
 * Walks each snapshot of a recording by `perf record --call-graph dwarf` twice: as ferv walks a
 * copy, and with the kernel's walker, which gets its tables as it would in a live run. Prints the
 * stacks that differ, and then how many ferv found whole, how many of those the kernel walked, and
 * how many differ. It also sets each row of the modules' tables against what libdw makes of the
 * CFI.
 */
#include <inttypes.h>
#include <stdio.h>

#include "binary/elf/image.h"
#include "pipeline/replay/replay.h"
#include "simulated_kernel.h"
#include "unwind/kernel/cfi_rows.h"
#include "unwind/unwinder.h"

#define MOST_BLOCKS 65536
#define FUNCTIONS_OF_A_MODULE 4000

struct comparison {
    struct replay replay;
    struct kernel_tables tables;
    walked_frame_vec expected;
    TABLE(struct { struct module *key; }) modules;
    u64 whole, walked, different, rows, different_rows;
};

static void print_frames(const char *title, const struct walked_frame *frames, size_t count)
{
    printf("%s:", title);
    for (const struct walked_frame *frame = frames; frame < frames + count; frame++)
        printf(" %s+%" PRIx64, frame->module ? frame->module->label : "", frame->offset);
    printf("\n");
}

/* Where ferv's own stack is cut, the kernel's may go on. */
static bool are_same(const walked_frame_vec *expected, bool is_whole, const struct sample *sample)
{
    struct walked_frames got = sample->frames;
    bool is_same = is_whole ? sample->walk_end == WALK_WHOLE && expected->count == got.count : true;
    for (size_t i = 0; is_same && i < MIN(expected->count, got.count); i++) {
        const struct walked_frame *left = &expected->items[i], *right = &got.items[i];
        is_same = left->address == right->address && left->module == right->module &&
                  left->offset == right->offset && left->kind == right->kind;
    }
    return is_same;
}

static void compare(struct comparison *comparison, struct process *process, struct record record)
{
    struct replay *replay = &comparison->replay;
    u64 mask = replay->recording.events.events.items[record.event].attr.sample_regs_user;
    struct record own = record;
    kernel_take_sample(replay->arch, mask, &record.sample);
    const struct kernel_walk *walk = kernel_walk(replay->arch, (u32)record.pid);
    unwinder_apply(replay->unwinder, mask, process, NULL, &own);
    bool is_whole = own.sample.walk_end == WALK_WHOLE && own.sample.frames.count;
    comparison->whole += is_whole;
    comparison->expected.count = 0;
    for (size_t i = 0; i < own.sample.frames.count; i++) {
        vec_push(&comparison->expected, own.sample.frames.items[i]);
        (void)table_get(&comparison->modules, own.sample.frames.items[i].module);
    }
    if (walk->outcome != KERNEL_WALKED) {
        struct record miss = {
            .type = RECORD_WALK_MISS, .pid = record.pid, .tid = record.tid, .miss = *walk};
        kernel_tables_apply(&comparison->tables, &replay->machine, &miss);
        kernel_tables_learn(&comparison->tables, process, &own.sample);
        return;
    }
    record.sample.kernel_walk = (const u8 *)walk;
    record.sample.callchain.count = record.sample.stack_size = 0;
    unwinder_apply(replay->unwinder, mask, process, NULL, &record);
    comparison->walked += is_whole;
    if (are_same(&comparison->expected, is_whole, &record.sample))
        return;
    comparison->different++;
    print_frames("ferv", comparison->expected.items, comparison->expected.count);
    print_frames("kernel", record.sample.frames.items, record.sample.frames.count);
}

/* Where libdw gives plain offsets or a root, the row must be the same. */
static void compare_row(struct comparison *comparison, struct module *module, u64 address,
                        u16 number)
{
    const struct rule_numbers *numbers = &comparison->tables.modules.numbers;
    Dwarf_Frame *row = image_find_frame(module->image, address);
    struct rule rule = row ? rule_from_cfi(numbers->arch, row) : (struct rule){0};
    struct table_rule expected = table_rule_of(numbers->arch, &rule);
    free(rule.row);
    comparison->rows++;
    bool switches_stacks = !number && expected.base < TABLE_BASE_FP; /* as setcontext does */
    if (expected.kind && !switches_stacks &&
        memcmp(&expected, &numbers->rules.items[number].key, sizeof(expected)) != 0) {
        comparison->different_rows++;
        printf("row: %s %" PRIx64 "\n", module->label, address);
    }
}

static void compare_rows(struct comparison *comparison, struct module *module)
{
    const struct fde_index *index = image_frame_index(module->image);
    size_t stride = 1 + index->entries.count / FUNCTIONS_OF_A_MODULE;
    struct rows rows = {.numbers = &comparison->tables.modules.numbers};
    struct fde_program program;
    for (size_t i = 0; i < index->entries.count; i += stride) {
        fde_index_read(index, index->entries.items[i].start, &program);
        rows.rows.count = 0;
        rows.start = program.range.start;
        rows.end = program.range.end;
        cfi_rows_add(&rows, &program);
        vec_each (row, &rows.rows) {
            compare_row(comparison, module, row->start, row->rule);
            compare_row(comparison, module,
                        (row == vec_last(&rows.rows) ? rows.end : row[1].start) - 1, row->rule);
        }
    }
    vec_deinit(&rows.rows);
}

static void compare_all(struct comparison *comparison)
{
    struct replay *replay = &comparison->replay;
    struct table_store store = kernel_start(MOST_BLOCKS);
    struct record record;
    struct thread *thread;
    kernel_tables_init(&comparison->tables, &store, replay->arch);
    unwinder_serve_kernel(replay->unwinder, &comparison->tables);
    replay->unwinds = false;
    while (replay_next(replay, &record, &thread)) {
        if (record.sample.stack_size)
            compare(comparison, thread->process, record);
        while (module_tables_have_work(&comparison->tables.modules))
            module_tables_work(&comparison->tables.modules);
    }
    vec_each (module, &comparison->modules)
        if (module->key && module->key->image)
            compare_rows(comparison, module->key);
    printf("{\"whole\": %" PRIu64 ", \"walked\": %" PRIu64 ", \"different\": %" PRIu64
           ", \"rows\": %" PRIu64 ", \"different_rows\": %" PRIu64 "}\n",
           comparison->whole, comparison->walked, comparison->different, comparison->rows,
           comparison->different_rows);
    kernel_tables_deinit(&comparison->tables);
    vec_deinit(&comparison->expected);
    table_deinit(&comparison->modules);
    kernel_stop();
}

int main(int count, char **words)
{
    if (count < 2)
        return 2;
    struct comparison comparison = {0};
    struct replay_options options = {.path = words[1], .force = true, .symfs = words[2]};
    struct error *error = replay_open(&comparison.replay, &options, NULL);
    if (error)
        fprintf(stderr, "compare_walks: %s\n", error->message);
    else
        compare_all(&comparison);
    int status = error != NULL;
    error_destroy(error);
    replay_close(&comparison.replay);
    return status;
}

/*
 * The input is a sample's registers and then its stack. The same bytes are also mapped as code with
 * no tables, of either architecture; and beside them lies the C library, with its real CFI.
 */
#include "unwind/unwinder.h"

#include <sys/mman.h>

#include "../feed/simulated_kernel.h"
#include "base/file.h"
#include "fuzz.h"
#include "runtime/runtimes.h"
#include "unwind/kernel/cfi_rows.h"

#define CODE_START 0x10000
#define LIBRARY_START 0x1000000
#define MAP_SIZE 0x400000

static size_t read_input(void *context, u64 address, u8 *bytes, size_t size)
{
    struct cursor rest = cursor_from(*(struct cursor *)context, address - CODE_START);
    size = MIN(size, cursor_left(&rest));
    memcpy(bytes, rest.at, size);
    return size;
}

static u64 lag(UNUSED void *context)
{
    return 1;
}

static void load_library(UNUSED void *context, struct module *module)
{
    static const struct debug_search search = {.symfs = "/dev/null"};
    struct elf_file *file =
        module->key.kind == MODULE_FILE
            ? elf_file_open(file_open_confined(ROOT_OWN, getenv("FUZZ_PROGRAM")), "")
            : NULL;
    if (file)
        module_set_image(module,
                         runtime_image_create((struct search_site){&search, ROOT_OWN}, file));
}

static struct process *process_of(struct machine *machine)
{
    static const struct module_loader loader = {.load = load_library};
    struct record record = {
        .type = PERF_RECORD_MMAP2,
        .misc = PERF_RECORD_MISC_USER,
        .pid = 1,
        .tid = 1,
        .mmap = {.start = CODE_START, .size = MAP_SIZE, .protection = PROT_EXEC, .path = "//anon"}};
    machine->modules.loader = &loader;
    machine_apply(machine, &record);
    record.mmap.start = LIBRARY_START;
    record.mmap.path = "/library";
    machine_apply(machine, &record);
    return machine_thread(machine, 1, 1)->process;
}

/* Returns false if the input is too short. */
static bool take_sample(const struct arch *arch, struct cursor *input, struct record *record)
{
    size_t count = (size_t)__builtin_popcountll(arch->sample_mask);
    *record = (struct record){.type = PERF_RECORD_SAMPLE,
                              .misc = PERF_RECORD_MISC_USER,
                              .sample.registers_abi = PERF_SAMPLE_REGS_ABI_64};
    record->sample.registers =
        (struct words){cursor_array(input, count, sizeof(u64)), count, false};
    record->sample.stack = input->at;
    record->sample.stack_size = cursor_left(input) / 2;
    return !input->failed;
}

void fuzz_unwinder(const u8 *bytes, size_t size)
{
    static struct machine machine;
    const struct arch *arch = size % 2 ? &arch_arm64 : &arch_x86_64;
    struct cursor input = cursor_over(bytes, size, false);
    struct record record;
    if (!take_sample(arch, &input, &record))
        return;
    record.sample.is_early = size & 2;
    record.misc |= size & 4 ? PERF_RECORD_MISC_EXACT_IP : 0;
    struct unwinder *unwinder = unwinder_create(arch);
    unwinder_apply(unwinder, arch->sample_mask, process_of(&machine),
                   &(struct live_memory){.reader = {read_input, &input}, .lag = lag}, &record);
    unwinder_review(unwinder, &record);
    unwinder_destroy(unwinder);
}

static void read_as_cfi(struct rule_numbers *numbers, struct cursor input)
{
    struct rows rows = {.numbers = numbers, .start = 16, .end = TABLE_SPAN_SIZE};
    cfi_rows_add(&rows, &(struct fde_program){.range = {1, 4000},
                                              .own = input,
                                              .code_unit = 1,
                                              .data_unit = -WORD,
                                              .return_column = numbers->arch->return_address});
    for (size_t i = 1; i < rows.rows.count; i++)
        if (rows.rows.items[i - 1].start >= rows.rows.items[i].start)
            abort();
    vec_deinit(&rows.rows);
}

/* Each round gives the kernel the tables that it missed. Whatever it found is then checked. */
void fuzz_kernel_walker(const u8 *bytes, size_t size)
{
    static struct machine machine;
    const struct arch *arch = size % 2 ? &arch_arm64 : &arch_x86_64;
    struct cursor input = cursor_over(bytes, size, false);
    struct table_store store = kernel_start(size % 16);
    struct process *process = process_of(&machine);
    struct unwinder *unwinder = unwinder_create(arch);
    struct kernel_tables tables;
    struct record record, miss = {.type = RECORD_WALK_MISS, .pid = 1, .tid = 1};
    kernel_tables_init(&tables, &store, arch);
    unwinder_serve_kernel(unwinder, &tables);
    read_as_cfi(&tables.modules.numbers, input);
    if (take_sample(arch, &input, &record)) {
        for (size_t round = 0; round < 6; round++) {
            kernel_take_sample(arch, arch->sample_mask, &record.sample);
            miss.miss = *kernel_walk(arch, 1);
            kernel_tables_apply(&tables, &machine, &miss);
            while (module_tables_have_work(&tables.modules))
                module_tables_work(&tables.modules);
        }
        kernel.state.result.frames = (u16)kernel.state.count;
        kernel.state.result.generation -= size & 2 ? 100 : 0;
        record.sample.kernel_walk = (const u8 *)&kernel.state.result;
        unwinder_apply(unwinder, arch->sample_mask, process, NULL, &record);
    }
    kernel_tables_deinit(&tables);
    unwinder_destroy(unwinder);
    kernel_stop();
}

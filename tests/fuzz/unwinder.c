/*
 * The input is a sample's registers and then its stack. The same bytes are also mapped as code with
 * no tables, of either architecture; and beside them lies the C library, with its real CFI.
 */
#include "unwind/unwinder.h"

#include <sys/mman.h>

#include "base/file.h"
#include "fuzz.h"
#include "runtime/runtimes.h"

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

void fuzz_unwinder(const u8 *bytes, size_t size)
{
    static struct machine machine;
    const struct arch *arch = size % 2 ? &arch_arm64 : &arch_x86_64;
    struct cursor input = cursor_over(bytes, size, false);
    struct record record = {.type = PERF_RECORD_SAMPLE,
                            .misc = PERF_RECORD_MISC_USER,
                            .sample.registers_abi = PERF_SAMPLE_REGS_ABI_64};
    size_t count = (size_t)__builtin_popcountll(arch->sample_mask);
    record.sample.registers =
        (struct words){cursor_array(&input, count, sizeof(u64)), count, false};
    record.sample.stack = input.at;
    record.sample.stack_size = cursor_left(&input) / 2;
    if (input.failed)
        return;
    record.sample.is_early = size & 2;
    record.misc |= size & 4 ? PERF_RECORD_MISC_EXACT_IP : 0;
    struct unwinder *unwinder = unwinder_create(arch);
    unwinder_apply(unwinder, arch->sample_mask, process_of(&machine),
                   &(struct live_memory){{read_input, &input}, lag}, &record);
    unwinder_review(unwinder, &record);
    unwinder_destroy(unwinder);
}

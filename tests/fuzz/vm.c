/*
 * The walks through HotSpot's and V8's frames, and all that is read for them. The input is a
 * thread: a `struct situation`, and then pieces of memory. FUZZ_VMS lists the binaries, with colons
 * between. All but the binary's code counts as generated.
 */
#include <stdio.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/file.h"
#include "binary/name_table.h"
#include "capture/process/process_memory.h"
#include "capture/process/thread_state.h"
#include "fuzz.h"
#include "pieces.h"
#include "runtime/java/hotspot.h"
#include "runtime/java/hotspot_state.h"
#include "runtime/runtimes.h"
#include "unwind/unwinder.h"

#define MOST_BINARIES 64
#define STACK_SIZE (4 * KIB)
#define SAMPLES 12 /* enough for small code to be listed */
/* HotSpot's tables are thousands of pieces, so an input mostly has what they say in their place. */
#define LAYOUT_ADDRESS BIT(63)

struct situation {
    u64 bias;
    u32 tid; /* only for a snapshot */
    u32 binary;
    u64 registers[ARCH_REGISTERS]; /* in the kernel's numbering */
};

struct binary {
    struct image *image;
    struct vm_build *build;
};

static const struct binary *binary_at(u32 number)
{
    static const struct debug_search search = {.symfs = "/dev/null"};
    static struct binary binaries[MOST_BINARIES];
    static size_t count;
    const char *list = count ? NULL : getenv("FUZZ_VMS");
    AUTO_FREE char *paths = list ? xstrdup(list) : NULL;
    for (char *rest = paths, *path; count < MOST_BINARIES && (path = strsep(&rest, ":")); count++) {
        struct elf_file *file = elf_file_open(file_open_confined(ROOT_OWN, path), "");
        struct binary *binary = &binaries[count];
        if (!file || !(binary->build =
                           runtime_detect_vm(binary->image = runtime_image_create(
                                                 (struct search_site){&search, ROOT_OWN}, file))))
            abort();
        binary->image->is_in_hurry = true;
    }
    return &binaries[number % MAX(count, 1)];
}

static struct module *map_code(struct machine *machine, struct image *image, u64 bias)
{
    struct record record = {
        .type = PERF_RECORD_MMAP2,
        .misc = PERF_RECORD_MISC_USER,
        .pid = 1,
        .tid = 1,
        .mmap = {.start = 4 * KIB, .size = BIT(48), .protection = PROT_EXEC, .path = "//anon"}};
    struct module *module = machine_apply(machine, &record);
    module->loaded = true;
    vec_each (segment, &image->file->segments) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        record.mmap.start = bias % BIT(48) + segment->p_vaddr;
        record.mmap.size = segment->p_filesz;
        record.mmap.offset = segment->p_offset;
        record.mmap.path = "/binary";
        module = machine_apply(machine, &record);
        module_set_image(module, image);
        module->loaded = true;
    }
    return module;
}

static struct vm *attach(const struct vm_setup *setup, struct cursor given)
{
    struct hotspot_layout layout;
    AUTO_FREE char *refusal = NULL;
    if (setup->build->kind != &vm_hotspot || cursor_left(&given) < sizeof(layout))
        return setup->build->kind->attach(setup, &refusal);
    memcpy(&layout, given.at, sizeof(layout));
    return hotspot_create(setup, &layout, (u32)memory_word(setup->memory, layout.major));
}

/* Returns how many functions it has found. */
static size_t walk(struct vm *vm, struct unwinder *unwinder, const struct situation *situation)
{
    const struct arch *arch = vm->setup.arch;
    struct code_reader memory = vm->setup.memory;
    struct live_memory live = {.reader = memory, .is_only_for_guide = true, .guide = &vm->guide};
    u64 registers[ARCH_REGISTERS], count = 0, sp = 0;
    for (u64 left = arch->sample_mask; left; left &= left - 1) {
        registers[count++] = situation->registers[__builtin_ctzll(left)];
        sp = arch->sample_to_dwarf[__builtin_ctzll(left)] == arch->sp ? registers[count - 1] : sp;
    }
    u8 stack[STACK_SIZE];
    struct record record = {
        .type = PERF_RECORD_SAMPLE,
        .misc = PERF_RECORD_MISC_USER,
        .sample = {.registers_abi = PERF_SAMPLE_REGS_ABI_64,
                   .registers = {(u8 *)registers, count, false},
                   .stack = stack,
                   .stack_size = memory.read(memory.context, sp, stack, sizeof(stack))}};
    unwinder_apply(unwinder, arch->sample_mask, machine_thread(vm->setup.machine, 1, 1)->process,
                   &live, &record);
    size_t functions = 0;
    vec_each (frame, &record.sample.frames) {
        functions += frame->kind == FRAME_INTERPRETED;
        for (unsigned i = 0; frame->kind == FRAME_JIT && i < SAMPLES; i++)
            vm_note_code(vm, frame->module, frame->address, frame == record.sample.frames.items);
    }
    AUTO_BUFFER name = {0};
    if (vm->kind->name_thread && vm->kind->name_thread(vm, sp, &name))
        vm->kind->find_holder(vm, sp, &(struct vm_stack){0});
    return functions;
}

/* The second time, all that it has read is in doubt. */
static size_t walk_twice(const struct situation *situation, struct code_reader memory,
                         struct cursor layout)
{
    const struct binary *binary = binary_at(situation->binary);
    struct machine machine = {0};
    struct module *module = map_code(&machine, binary->image, situation->bias);
    const struct arch *arch = binary->image->file->arch;
    struct unwinder *unwinder = unwinder_create(arch);
    struct vm *vm = attach(
        &(struct vm_setup){binary->build, arch, &machine, module, situation->bias, memory, true},
        layout);
    size_t functions = 0;
    for (u64 turn = 0; vm && turn < 2; turn++) {
        vm_begin_sample(vm, memory, clock_now() + turn * 60 * SECOND);
        functions = walk(vm, unwinder, situation);
    }
    vm_destroy(vm);
    unwinder_destroy(unwinder);
    module->names = NULL; /* the image stays */
    machine_deinit(&machine);
    return functions;
}

void fuzz_vm(const u8 *bytes, size_t size)
{
    struct situation situation;
    if (size < sizeof(situation))
        return;
    memcpy(&situation, bytes, sizeof(situation));
    pieces all = list_pieces(bytes, size, sizeof(situation));
    walk_twice(&situation, (struct code_reader){read_pieces, &all},
               find_piece(&all, LAYOUT_ADDRESS));
    vec_deinit(&all);
}

bool mutate_vm(u8 *bytes, size_t size, unsigned seed)
{
    return mutate_pieces(bytes, size, sizeof(struct situation), seed);
}

static size_t read_quietly(void *snapshot, u64 address, u8 *bytes, size_t size)
{
    return process_memory_read(((struct snapshot *)snapshot)->tid, address, bytes, size);
}

/* Makes a seed: stops a real thread, and prints its situation and all that is read of it. */
void fuzz_vm_snapshot(const u8 *bytes, size_t size)
{
    struct situation situation = {0};
    memcpy(&situation, bytes, MIN(size, sizeof(situation)));
    const struct binary *binary = binary_at(0);
    struct snapshot snapshot = {.tid = (i32)situation.tid, .longest = STACK_SIZE};
    struct thread_state state;
    if (ptrace(PTRACE_SEIZE, snapshot.tid, 0, 0) || ptrace(PTRACE_INTERRUPT, snapshot.tid, 0, 0) ||
        waitpid(snapshot.tid, NULL, __WALL) < 0 ||
        !thread_state_read(binary->image->file->arch, snapshot.tid, &state))
        abort();
    memcpy(situation.registers, state.registers, sizeof(situation.registers));
    fwrite(&situation, sizeof(situation), 1, stdout);
    struct hotspot_layout layout;
    struct vm quiet = {.setup = {.bias = situation.bias, .memory = {read_quietly, &snapshot}}};
    bool is_java =
        binary->build->kind == &vm_hotspot &&
        !hotspot_layout_read(&quiet, ((struct hotspot_build *)binary->build)->exports, &layout);
    if (is_java)
        print_piece(LAYOUT_ADDRESS, &layout, sizeof(layout));
    fprintf(stderr, "%zu frames\n",
            walk_twice(&situation, (struct code_reader){read_and_print, &snapshot},
                       cursor_over(&layout, is_java ? sizeof(layout) : 0, false)));
    snapshot_deinit(&snapshot);
}

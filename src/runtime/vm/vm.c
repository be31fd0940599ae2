#include "runtime/vm/vm.h"

#include "binary/name_table.h"

#define LONGEST_GAP (3 * MILLISECOND)
#define LONGEST_TRUST (100 * MILLISECOND)
#define LONGEST_DELAY (40 * MILLISECOND) /* of a reading, unless ferv is held up */
#define CHURN_TIME SECOND
#define LARGEST_READ (16 * MIB)
#define LARGEST_KEPT_CODE (4 * MIB)
#define LARGEST_LISTED_CODE MIB
#define SAMPLES_TO_LIST 4
#define LISTED_BYTES_A_SAMPLE 512 /* so that a listing costs about what its samples have */

static void note_part(void *context, const char *name, struct export symbol)
{
    struct vm_build *build = context;
    enum interpreted_mark mark = symbol.size ? build->kind->mark_of(name) : MARK_NONE;
    if (mark)
        vec_push(&build->parts,
                 (struct vm_part){symbol.address, symbol.address + symbol.size, mark});
}

struct vm_build *vm_build_create(const struct vm_kind *kind, struct image *image)
{
    struct vm_build *build = kind->detect(image);
    exports_visit(image->file, note_part, build);
    vec_sort(&build->parts, compare_u64);
    return build;
}

void vm_build_destroy(struct vm_build *build)
{
    if (build)
        vec_deinit(&build->parts);
    free(build);
}

static enum guidance step(struct frame_guide *guide, struct walk *walk)
{
    struct vm *vm = (struct vm *)guide;
    return vm->kind->step(vm, walk);
}

void vm_init(struct vm *vm, const struct vm_setup *setup)
{
    *vm = (struct vm){.guide = {step}, .kind = setup->build->kind, .setup = *setup};
}

void vm_code_destroy(const struct vm *vm, struct vm_code *code)
{
    buffer_deinit(&code->bytes);
    table_deinit(&code->spots);
    vec_deinit(&code->frames);
    vec_deinit(&code->ways);
    vm->kind->destroy_code(code);
}

void vm_begin_sample(struct vm *vm, struct code_reader memory, u64 time)
{
    vec_each (code, &vm->dropped)
        vm_code_destroy(vm, *code);
    vm->dropped.count = 0;
    vm->setup.memory = memory;
    vm->time = time;
    vm->is_late = false;
    vm->last_found = NULL;
}

void vm_destroy(struct vm *vm)
{
    if (!vm)
        return;
    vec_each (code, &vm->codes)
        vm_code_destroy(vm, *code);
    vec_each (code, &vm->dropped)
        vm_code_destroy(vm, *code);
    vec_deinit(&vm->codes);
    vec_deinit(&vm->dropped);
    vm->kind->destroy(vm);
}

/*
 * What one sample has had on its stack cannot be freed, replaced and run by the next. To go by that
 * is also right for the last samples before a change, which a look now would give the new name.
 * But a small heap is collected in 2 ms, so a collection without it on the stack ends the trust.
 */
bool vm_doubts(const struct vm *vm, struct vm_age *age)
{
    bool is_in_use = vm->time < age->used + LONGEST_GAP && vm->collected <= age->used &&
                     vm->time < age->checked + LONGEST_TRUST;
    age->used = MAX(age->used, vm->time);
    return age->checked < vm->time && !is_in_use;
}

void vm_note_check(struct vm *vm, struct vm_age *age, bool has_changed)
{
    if (has_changed && vm->time < age->checked + 2 * LONGEST_TRUST) {
        vm->is_late = true;
        vm->churn_end = vm->time + CHURN_TIME;
    }
    *age = (struct vm_age){clock_now(), vm->time, age->since};
}

void vm_note_new(struct vm *vm, struct vm_age *age)
{
    u64 now = clock_now();
    bool may_be_successor = vm_is_churning(vm) && vm->time + LONGEST_DELAY < now;
    *age = (struct vm_age){now, vm->time, may_be_successor ? now : 0};
}

/* How many end at or before the address. */
static size_t count_before(const struct vm *vm, u64 address)
{
    size_t low = 0, high = vm->codes.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (vm->codes.items[middle]->end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Its name must not pass to what takes its place, even if that is never read. */
static void drop(struct vm *vm, size_t index)
{
    const struct vm_code *code = vm->codes.items[index];
    if (code->named_in)
        name_table_add_symbol(module_read_names(code->named_in),
                              (struct symbol){.start = code->start,
                                              .size = code->end - code->start,
                                              .name = "[generated code not read in time]",
                                              .time = MAX(vm->time - 1, code->first_seen + 1)});
    vec_push(&vm->dropped, vm->codes.items[index]);
    vec_remove(&vm->codes, index, 1);
    vm->last_found = NULL;
}

struct vm_code *vm_known_code(struct vm *vm, u64 address)
{
    struct vm_code *code = vm->last_found;
    if (code && address >= code->start && address < code->end)
        return code;
    size_t index = count_before(vm, address);
    if (index == vm->codes.count || (code = vm->codes.items[index])->start > address)
        return NULL;
    if (!vm_doubts(vm, &code->age))
        return vm->last_found = code;
    bool is_gone = !vm->kind->still_has(vm, code);
    vm_note_check(vm, &code->age, is_gone);
    if (is_gone) {
        drop(vm, index);
        return NULL;
    }
    return vm->last_found = code;
}

struct vm_code *vm_find_code(struct vm *vm, u64 address)
{
    struct vm_code *code = vm_known_code(vm, address);
    if (code || !(code = vm->kind->read_code(vm, address)))
        return code;
    code->first_seen = vm->time;
    vm_note_new(vm, &code->age);
    size_t index = count_before(vm, code->start);
    while (index < vm->codes.count && vm->codes.items[index]->start < code->end)
        drop(vm, index);
    vec_insert(&vm->codes, index, code);
    return vm->last_found = code;
}

static size_t read_code(void *context, u64 address, u8 *bytes, size_t size)
{
    const struct vm_code_view *view = context;
    struct vm_code *code = view->code;
    struct code_reader memory = view->vm->setup.memory;
    if (!code->bytes.count && code->end > code->start &&
        code->end - code->start <= LARGEST_KEPT_CODE)
        vm_read_bytes(view->vm, code->start, code->end - code->start, &code->bytes);
    u64 at = address - code->start;
    if (at >= code->bytes.count)
        return memory.read(memory.context, address, bytes, size);
    size = MIN(size, code->bytes.count - at);
    memcpy(bytes, code->bytes.items + at, size);
    return size;
}

struct code_reader vm_code_reader(struct vm_code_view *view)
{
    return (struct code_reader){read_code, view};
}

/* Only the innermost line: the functions that were inlined are frames already. */
static void list_lines(struct vm *vm, struct vm_code *code, struct name_table *names)
{
    walked_frame_vec frames = {0};
    for (u64 at = code->start, until; at < code->end; at = until) {
        frames.count = 0;
        until = vm->kind->describe(vm, code, at, &frames);
        until = MIN(MAX(until, at + 1), code->end);
        u64 address = frames.count ? frames.items->address : 0;
        if (address % INTERPRETED_LINES)
            name_table_add_source(names,
                                  (struct line_range){at, until - at, code->first_seen, 0, 1},
                                  &(struct source_frame){NULL, frames.items->module->path,
                                                         (u32)(address % INTERPRETED_LINES)});
    }
    vec_deinit(&frames);
}

void vm_note_code(struct vm *vm, struct module *jit, u64 address, bool is_leaf)
{
    struct vm_code *code = vm_find_code(vm, address);
    if (!code || !code->name || !vm_vouches(vm, &code->age))
        return;
    code->first_seen = MAX(code->first_seen, code->named_in ? 0 : code->age.since);
    struct symbol symbol = {.start = code->start,
                            .size = code->end - code->start,
                            .name = code->name,
                            .time = code->first_seen};
    if (!code->named_in)
        name_table_add_symbol(module_read_names(jit), symbol);
    code->named_in = jit;
    code->samples += is_leaf;
    if (code->is_listed || code->samples < SAMPLES_TO_LIST + symbol.size / LISTED_BYTES_A_SAMPLE ||
        symbol.size > LARGEST_LISTED_CODE)
        return;
    code->is_listed = true;
    if (!code->bytes.count && !vm_read_bytes(vm, code->start, symbol.size, &code->bytes))
        return;
    name_table_add_code(module_read_names(jit), &symbol, code->bytes.items);
    list_lines(vm, code, module_read_names(jit));
}

bool vm_has_ended(const struct vm *vm)
{
    const struct name_provider *names = vm->setup.module->names;
    u8 any;
    return !vm_read(vm, vm->setup.bias + provider_address_of(names, 0), &any, sizeof(any));
}

bool vm_read_bytes(const struct vm *vm, u64 address, size_t size, buffer *bytes)
{
    bytes->count = 0;
    bool is_read = size <= LARGEST_READ && vm_read(vm, address, buffer_append(bytes, size), size);
    bytes->count = is_read ? size : 0;
    return is_read;
}

void vm_read_text(const struct vm *vm, u64 address, char *text, size_t size)
{
    text[vm->setup.memory.read(vm->setup.memory.context, address, (u8 *)text, size - 1)] = '\0';
}

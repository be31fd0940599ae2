#include "arch/frame_trace.h"

#include "base/table.h"

#define MAX_FRAME_SIZE (1 << 28)
#define MAX_OPEN_PATHS 64
#define TRAMPOLINE_INSTRUCTIONS 3
#define WORD 8
#define WINDOW_SIZE 512
#define LOADED_SP ARCH_REGISTERS /* as a base: the word that `loaded_sp` names */

struct path {
    u64 pc;
    struct frame_trace trace;
};

struct visited {
    u64 key;
};

struct search {
    const struct arch *arch;
    const struct frame_query *query;
    struct frame_layout *layout;
    VEC(struct path) open;
    TABLE(struct visited) visited;
    bool is_in_doubt; /* a path could not be followed to its end */
    bool leaves_fp_alone;
    bool has_last_resort;          /* in `layout` */
    u64 window_start, window_size; /* of the code that was read last: a read is a system call */
    u8 window[WINDOW_SIZE];
};

static bool same_value(struct traced_value left, struct traced_value right)
{
    return left.kind == right.kind && left.base == right.base && left.offset == right.offset;
}

struct traced_value traced_add(struct traced_value value, i64 offset)
{
    if (!offset)
        return value;
    if (value.kind != TRACED_SUM || offset > MAX_FRAME_SIZE || offset < -MAX_FRAME_SIZE ||
        llabs(value.offset + offset) > MAX_FRAME_SIZE)
        return (struct traced_value){0};
    value.offset += (i32)offset;
    return value;
}

struct traced_value frame_trace_load(const struct frame_trace *trace, struct traced_value address)
{
    if (address.kind != TRACED_SUM)
        return (struct traced_value){0};
    for (size_t i = trace->store_count; i--;)
        if (same_value(trace->stores[i].address, address))
            return trace->stores[i].value;
    address.kind = TRACED_LOADED;
    return address;
}

void frame_trace_store(struct frame_trace *trace, struct traced_value address,
                       struct traced_value value)
{
    /* The first stores are the prologue's, and those are the ones that matter. */
    if (address.kind != TRACED_SUM || trace->store_count == TRACE_MAX_STORES)
        return;
    trace->stores[trace->store_count].address = address;
    trace->stores[trace->store_count++].value = value;
}

static struct traced_value untouched(u8 number)
{
    return (struct traced_value){TRACED_SUM, number, 0};
}

static bool is_in_register(const struct arch *arch, struct traced_value value)
{
    return value.kind == TRACED_SUM && !value.offset && value.base < ARCH_REGISTERS &&
           value.base != arch->sp;
}

/* Control is leaving the function, with the stack as its caller left it. */
static bool conclude(const struct search *search, const struct frame_trace *trace)
{
    const struct arch *arch = search->arch;
    struct traced_value cfa =
        traced_add(trace->registers[arch->sp], arch->has_link_register ? 0 : WORD);
    if (cfa.kind != TRACED_SUM || (cfa.base == arch->sp && cfa.offset < 0))
        return false;
    struct frame_layout layout = {.cfa_register = cfa.base, .cfa_offset = cfa.offset};
    for (u8 number = 0; number < ARCH_REGISTERS; number++) {
        struct traced_value value = trace->registers[number];
        if (number == arch->return_address && !arch->has_link_register)
            value = frame_trace_load(trace, trace->registers[arch->sp]);
        else if (number != arch->return_address && !(arch->callee_saved & BIT(number)))
            continue;
        if (value.kind == TRACED_LOADED && value.base == cfa.base && value.offset < cfa.offset)
            layout.saved_at[number] = value.offset - cfa.offset;
        else if (number != arch->return_address || same_value(value, untouched(number)))
            continue;
        else if (is_in_register(arch, value) && cfa.base == arch->sp)
            layout.return_register = value.base + 1;
        else
            return false;
    }
    if (cfa.base == LOADED_SP) {
        layout.loads_base = true;
        layout.cfa_register = trace->loaded_sp.base;
        layout.base_slot = trace->loaded_sp.offset;
    }
    *search->layout = layout;
    return true;
}

/* Once the frame pointer is popped from where it points, the frame is the standard one. */
static bool conclude_standard(const struct search *search, const struct frame_trace *trace)
{
    const struct arch *arch = search->arch;
    if (arch->has_link_register ||
        !same_value(trace->registers[arch->fp],
                    (struct traced_value){TRACED_LOADED, arch->fp, 0}) ||
        !same_value(trace->registers[arch->sp], (struct traced_value){TRACED_SUM, arch->fp, WORD}))
        return false;
    *search->layout = (struct frame_layout){.cfa_register = arch->fp, .cfa_offset = 2 * WORD};
    search->layout->saved_at[arch->fp] = -2 * WORD;
    search->layout->saved_at[arch->return_address] = -WORD;
    return true;
}

/* A frame pointer that now points at its own saved value marks a prologue that has yet to run. */
static bool conclude_prologue(const struct search *search, struct frame_trace trace)
{
    const struct arch *arch = search->arch;
    struct traced_value fp = trace.registers[arch->fp];
    if (arch->has_link_register || fp.kind != TRACED_SUM || fp.base != arch->sp)
        return false;
    struct traced_value saved = frame_trace_load(&trace, fp);
    if (!same_value(saved, untouched(arch->fp)) &&
        (search->query->through_calls || saved.kind != TRACED_LOADED))
        return false;
    trace.registers[arch->fp] = saved;
    trace.registers[arch->sp] = traced_add(fp, WORD);
    return conclude(search, &trace);
}

/* This undoes an alignment. A stack pointer from outside the frame would be another coroutine's. */
static void note_loaded_sp(const struct arch *arch, struct frame_trace *trace)
{
    struct traced_value sp = trace->registers[arch->sp];
    if (sp.kind == TRACED_LOADED && (sp.base == arch->sp || sp.base == arch->fp) &&
        trace->loaded_sp.kind == TRACED_UNKNOWN) {
        trace->loaded_sp = sp;
        trace->registers[arch->sp] = untouched(LOADED_SP);
    }
}

static void clobber_by_call(const struct arch *arch, struct frame_trace *trace)
{
    for (u8 number = 0; number < ARCH_REGISTERS; number++)
        if (number != arch->sp && !(arch->callee_saved & BIT(number)))
            trace->registers[number] = (struct traced_value){0};
}

/* A call may never return, so it is passed only where the function's end is known. */
static bool may_pass_call(const struct search *search, u64 next)
{
    const struct frame_query *query = search->query;
    if (!query->through_calls)
        return search->visited.count <= TRAMPOLINE_INSTRUCTIONS;
    return next > query->start && next < query->end;
}

static bool conclude_at_frame_pointer(const struct search *search, const struct frame_trace *trace)
{
    struct traced_value sp = trace->registers[search->arch->sp],
                        fp = trace->registers[search->arch->fp];
    *search->layout = (struct frame_layout){.cfa_register = search->arch->sp,
                                            .cfa_offset = fp.offset - sp.offset};
    return sp.kind == TRACED_SUM && fp.kind == TRACED_SUM && sp.base == fp.base;
}

/* The trace began at the function's entry, so its stores are the prologue's. */
static bool conclude_from_entry(struct search *search, const struct frame_trace *trace)
{
    const struct arch *arch = search->arch;
    i32 pushed = arch->has_link_register ? 0 : WORD;
    u8 base = trace->registers[arch->sp].kind == TRACED_SUM ? arch->sp : arch->fp;
    struct traced_value now = trace->registers[base];
    search->leaves_fp_alone = same_value(trace->registers[arch->fp], untouched(arch->fp));
    if (now.kind != TRACED_SUM || now.base != arch->sp || now.offset > 0)
        return false;
    struct frame_layout layout = {.cfa_register = base, .cfa_offset = pushed - now.offset};
    layout.saved_at[arch->return_address] = -pushed;
    for (size_t i = trace->store_count; i--;) {
        struct traced_value address = trace->stores[i].address, value = trace->stores[i].value;
        if (address.base == arch->sp && address.offset < 0 && is_in_register(arch, value) &&
            ((arch->callee_saved | BIT(arch->return_address)) & BIT(value.base)))
            layout.saved_at[value.base] = address.offset - pushed;
    }
    if (!layout.saved_at[arch->return_address] &&
        !same_value(trace->registers[arch->return_address], untouched(arch->return_address)))
        return false;
    *search->layout = layout;
    return true;
}

/*
 * A switch between fibers may return by loading its address and jumping there. Other such jumps are
 * commoner, so this is the answer only if no path has a better one.
 */
static void note_jump_as_return(struct search *search, struct frame_trace trace)
{
    const struct arch *arch = search->arch;
    struct traced_value sp = trace.registers[arch->sp], slot = traced_add(sp, -WORD);
    search->is_in_doubt = true;
    if (search->query->goal || search->query->is_jit_code || search->has_last_resort ||
        sp.kind != TRACED_SUM || sp.base != arch->sp ||
        !(is_in_register(arch, trace.destination) ||
          same_value(trace.destination, frame_trace_load(&trace, slot))))
        return;
    trace.registers[arch->sp] = slot;
    if (!sp.offset) /* the slot is gone from the stack */
        frame_trace_store(&trace, slot, trace.destination);
    search->has_last_resort = conclude(search, &trace);
}

/* A return with a stack pointer from elsewhere is a switch to another stack. */
static bool conclude_at_return(struct search *search, const struct frame_trace *trace)
{
    search->is_in_doubt |= trace->registers[search->arch->sp].kind != TRACED_LOADED;
    return conclude(search, trace);
}

static const u8 *code_at(struct search *search, u64 pc, size_t *size)
{
    const struct code_reader *reader = &search->query->code;
    u64 at = pc - search->window_start;
    if (at >= search->window_size || search->window_size - at < INSTRUCTION_MAX_SIZE) {
        search->window_start = pc;
        search->window_size = reader->read(reader->context, pc, search->window, WINDOW_SIZE);
        at = 0;
    }
    *size = search->window_size - at;
    return search->window + at;
}

static bool follow(struct search *search, struct path path)
{
    const struct frame_query *query = search->query;
    for (;;) {
        if (query->goal && path.pc == query->goal)
            return query->seeks_frame_pointer ? conclude_at_frame_pointer(search, &path.trace)
                                              : conclude_from_entry(search, &path.trace);
        bool is_new;
        (void)table_add(&search->visited, path.pc, &is_new);
        if (!is_new || search->visited.count > query->budget || path.pc == query->end)
            return false;
        size_t size;
        const u8 *code = code_at(search, path.pc, &size);
        struct instruction instruction;
        if (!search->arch->trace_step(&path.trace, code, size, path.pc, &instruction)) {
            search->is_in_doubt = true;
            return false;
        }
        note_loaded_sp(search->arch, &path.trace);
        if (!query->goal &&
            (conclude_standard(search, &path.trace) || conclude_prologue(search, path.trace)))
            return true;
        path.pc += instruction.size;
        if (query->goal && (instruction.flow == FLOW_RETURN ||
                            (instruction.flow == FLOW_JUMP && instruction.slot)))
            return false;
        switch (instruction.flow) {
        case FLOW_NEXT:
            break;
        case FLOW_CALL:
            if (!may_pass_call(search, path.pc))
                return false;
            if (!query->keeps_scratch)
                clobber_by_call(search->arch, &path.trace);
            break;
        case FLOW_BRANCH:
            search->is_in_doubt |= search->open.count == MAX_OPEN_PATHS;
            if (search->open.count < MAX_OPEN_PATHS)
                vec_push(&search->open, (struct path){instruction.target, path.trace});
            break;
        case FLOW_JUMP:
            if (instruction.slot) /* through the GOT: a tail call */
                return conclude_at_return(search, &path.trace);
            if (!instruction.target) {
                note_jump_as_return(search, path.trace);
                return false;
            }
            path.pc = instruction.target;
            break;
        case FLOW_RETURN:
            return conclude_at_return(search, &path.trace);
        case FLOW_TRAP:
            return false;
        }
    }
}

struct frame_trace frame_trace_at_start(void)
{
    struct frame_trace trace = {0};
    for (u8 number = 0; number < ARCH_REGISTERS; number++)
        trace.registers[number] = untouched(number);
    return trace;
}

bool frame_trace_try(const struct arch *arch, const u8 *code, size_t size, u64 address,
                     struct instruction *instruction, u64 *written)
{
    struct frame_trace trace = frame_trace_at_start();
    bool is_known = arch->trace_step(&trace, code, size, address, instruction);
    *written = 0;
    for (u8 number = 0; number < ARCH_REGISTERS; number++)
        *written |= same_value(trace.registers[number], untouched(number)) ? 0 : BIT(number);
    return is_known;
}

enum frame_answer frame_trace_run(const struct arch *arch, const struct frame_query *query,
                                  struct frame_layout *layout)
{
    struct search search = {.arch = arch, .query = query, .layout = layout};
    bool found = follow(&search, (struct path){query->pc, frame_trace_at_start()});
    while (!found && search.open.count)
        found = follow(&search, search.open.items[--search.open.count]);
    search.is_in_doubt |= search.visited.count > query->budget || !query->through_calls;
    vec_deinit(&search.open);
    table_deinit(&search.visited);
    return found                    ? FRAME_FOUND
           : search.has_last_resort ? FRAME_GUESSED
           : search.leaves_fp_alone ? FRAME_POINTER_UNUSED
           : search.is_in_doubt     ? FRAME_NOT_FOUND
                                    : FRAME_NEVER_LEFT;
}

#include "runtime/node/v8_code.h"

#include "runtime/node/v8_functions.h"

#define LARGEST_CODE (4 * MIB)
#define LARGEST_HEAD 128
#define HEAD_ALIGNMENT 16
#define PAGE (4 * KIB)
#define KIND_MASK 15
#define INLINING_SIZE 16
#define WRAPPED_SHARED 8
#define LAST_PREFIX 3 /* the first four bytecodes widen the next one, by turns to 2 and 4 bytes */

static u64 data_of(const struct v8 *v8, const struct js_code *code)
{
    return v8_field(v8, code->object, v8->layout->code_deopt);
}

/* A dead Code stays as it was until its page is swept, so both are looked at. 0 on failure. */
static u64 identity_of(const struct v8 *v8, const struct js_code *code)
{
    u64 head[2], object[4], start[4];
    u64 number = code->tier == TIER_OPTIMIZED /* which no two compilations share */
                     ? v8_item(v8, data_of(v8, code), v8->layout->deopt_shared - 1)
                     : 0;
    return vm_read(&v8->vm, code->head - 1, head, sizeof(head)) &&
                   vm_read(&v8->vm, code->object - 1, object, sizeof(object)) &&
                   vm_read(&v8->vm, code->code.start, start, sizeof(start))
               ? hash_mix(
                     hash_mix(hash_bytes(head, sizeof(head)), hash_bytes(start, sizeof(start))),
                     hash_bytes(object, sizeof(object)) + number) |
                     1
               : 0;
}

/* Whether an object with instructions starts at `head`, whose second word is `next`. */
static bool read_head(const struct v8 *v8, u64 head, u64 next, struct js_code *code)
{
    const struct v8_layout *layout = v8->layout;
    code->head = head;
    code->object = layout->has_instruction_streams ? next : head;
    if (v8_type(v8, code->object) != layout->code_type)
        return false;
    code->code.start = layout->has_instruction_streams
                           ? v8_field(v8, code->object, layout->code_start)
                           : head - 1 + (u64)layout->code_start;
    code->code.end = code->code.start + v8_number(v8, code->object, layout->code_size, sizeof(u32));
    return code->code.start - head < LARGEST_HEAD &&
           code->code.end - code->code.start < LARGEST_CODE;
}

/* V8 has no index that could be read. But instructions seldom look like two pointers in a row. */
static bool find_head(const struct v8 *v8, u64 address, struct js_code *code)
{
    u64 words[PAGE / WORD];
    for (u64 page = address / PAGE * PAGE; address - page < LARGEST_CODE; page -= PAGE) {
        if (!vm_read(&v8->vm, page, words, sizeof(words)))
            return false;
        for (u64 at = MIN(address - page, PAGE - 1) / HEAD_ALIGNMENT * HEAD_ALIGNMENT; at < PAGE;
             at -= HEAD_ALIGNMENT) {
            const u64 *pair = words + at / WORD;
            if (v8_is_object(pair[0]) && v8_is_object(pair[1]) &&
                read_head(v8, page + at + 1, pair[1], code))
                return address >= code->code.start && address < code->code.end;
        }
    }
    return false;
}

static void name_code(struct v8 *v8, struct js_code *code)
{
    struct machine *machine = v8->vm.setup.machine;
    if (code->function.frame.module)
        code->code.name = strpool_printf(
            &machine->modules.strings, "%s [%s]",
            machine_find_function(machine, code->function.frame.address)->name, code->compiler);
}

static void read_optimized(struct v8 *v8, struct js_code *code, bool is_maglev)
{
    const struct v8_layout *layout = v8->layout;
    AUTO_BUFFER calls = {0};
    u64 data = data_of(v8, code), shared = v8_item(v8, data, layout->deopt_shared);
    if (v8_type(v8, shared) != layout->shared_type)
        shared = v8_field(v8, shared, WRAPPED_SHARED);
    code->owner = shared;
    code->function = v8_read_function(v8, shared);
    v8_read_positions(v8, v8_field(v8, code->object, layout->code_positions), &code->positions);
    if (!code->positions.count && is_maglev) {
        v8_deopts_read(v8, &code->deopts, &code->code, data);
        return;
    }
    v8_read_bytes(v8, v8_item(v8, data, layout->deopt_inlinings), &calls);
    for (size_t at = 0; at + INLINING_SIZE <= calls.count; at += INLINING_SIZE) {
        i32 literal = (i32)load_u32(calls.items + at + WORD, false);
        const struct found_function *found =
            literal < 0 ? NULL
                        : v8_find_by_shared(
                              v8, v8_item(v8, v8_item(v8, data, layout->deopt_literals), literal));
        vec_push(&code->inlinings,
                 (struct inlining){found ? found->function : code->function,
                                   load_u64(calls.items + at, false), found || literal < 0});
    }
}

/* Its table has the size of its prologue, and then of the code for each bytecode. */
static void read_baseline(struct v8 *v8, struct js_code *code, const struct found_function *found)
{
    AUTO_BUFFER table = {0};
    AUTO_BUFFER bytecodes = {0};
    v8_read_bytes(v8, v8_field(v8, code->object, v8->layout->code_positions), &table);
    vm_read_bytes(&v8->vm, found->key - 1 + (u64)v8->layout->bytecode_data,
                  MIN(found->bytecode_size, LARGEST_CODE), &bytecodes);
    struct cursor sizes = cursor_over(table.items, table.count, false);
    u32 offset = (u32)cursor_uleb(&sizes);
    size_t at = 0;
    vec_push(
        &code->positions,
        (struct position_row){0, found->positions.count ? found->positions.items->position : 0});
    for (size_t size = 1; size && at < bytecodes.count && cursor_left(&sizes); at += size) {
        u64 position = position_at(&found->positions, (u32)at);
        if (position != vec_last(&code->positions)->position)
            vec_push(&code->positions, (struct position_row){offset, position});
        offset += (u32)cursor_uleb(&sizes);
        u8 first = bytecodes.items[at];
        bool is_wide = first <= LAST_PREFIX && at + 1 < bytecodes.count;
        size =
            v8->build->bytecode_sizes[is_wide ? 1 + first % 2 : 0][bytecodes.items[at + is_wide]];
        size += size && is_wide;
    }
    if (at != bytecodes.count) /* the sizes are not this version's */
        code->positions.count = 0;
}

static bool confirm_baseline(struct v8 *v8, struct js_code *code, u64 closure)
{
    const struct found_function *found = v8_find_by_bytecode(v8, code->owner, closure);
    if (found)
        code->code.age.since = MAX(code->code.age.since, found->age.since);
    if (found && found->function.frame.address != code->function.frame.address) {
        code->function = found->function;
        code->positions.count = 0;
        table_deinit(&code->code.spots);
        read_baseline(v8, code, found);
        name_code(v8, code);
    }
    return found;
}

bool js_code_confirm(struct v8 *v8, struct js_code *code, u64 bytecode, u64 closure)
{
    if (code->tier == TIER_BASELINE && bytecode != code->owner) { /* one of the two has moved */
        code->code.age = (struct vm_age){.since = code->code.age.since};
        return false;
    }
    if (code->tier == TIER_BASELINE)
        code->is_confirmed |= confirm_baseline(v8, code, closure);
    else if (!code->is_confirmed)
        code->is_confirmed = v8_field(v8, closure, v8->layout->function_shared) == code->owner;
    return code->is_confirmed;
}

/* Kinds count up: two or three of builtins' own, BUILTIN, REGEXP, WebAssembly's, and scripts'. */
static enum code_tier tier_of(const struct v8_layout *layout, i32 kind)
{
    i32 regexp = layout->major == 14 && layout->first_script_kind == 10 ? 4 : 3;
    return kind == layout->baseline_kind  ? TIER_BASELINE
           : kind > layout->baseline_kind ? TIER_OPTIMIZED
           : kind == regexp               ? TIER_REGEXP
                                          : TIER_BUILTIN;
}

struct vm_code *v8_read_code(struct vm *vm, u64 address)
{
    struct v8 *v8 = (struct v8 *)vm;
    struct js_code code = {0};
    if (!find_head(v8, address, &code))
        return NULL;
    i32 kind = (i32)(v8_number(v8, code.object, v8->layout->code_flags, 1) & KIND_MASK);
    code.tier = tier_of(v8->layout, kind);
    code.identity = identity_of(v8, &code);
    if (code.tier == TIER_BASELINE) {
        code.compiler = "baseline";
        code.owner = v8_bytecode_in(v8, data_of(v8, &code));
    } else if (code.tier == TIER_REGEXP) {
        code.is_confirmed = true;
        code.code.name = "(regular expression)";
        code.function.frame =
            machine_builtin_frame(vm->setup.machine, LANGUAGE_JAVASCRIPT, code.code.name);
    } else if (code.tier == TIER_OPTIMIZED) {
        bool is_maglev = kind == v8->layout->baseline_kind + 1;
        code.compiler = is_maglev ? "Maglev" : "TurboFan";
        read_optimized(v8, &code, is_maglev);
        name_code(v8, &code);
    }
    /* The collector may have been at work meanwhile. */
    if (identity_of(v8, &code) != code.identity ||
        (code.tier == TIER_OPTIMIZED && !code.function.frame.module)) {
        v8_destroy_code(xclone(&code, sizeof(code)));
        return NULL;
    }
    return xclone(&code, sizeof(code));
}

bool v8_has_code(struct vm *vm, const struct vm_code *code)
{
    const struct js_code *own = (const struct js_code *)code;
    return identity_of((struct v8 *)vm, own) == own->identity ||
           (!vm_is_churning(vm) && vm_has_ended(vm));
}

void v8_destroy_code(struct vm_code *code)
{
    vec_deinit(&((struct js_code *)code)->positions);
    vec_deinit(&((struct js_code *)code)->inlinings);
    v8_deopts_deinit(&((struct js_code *)code)->deopts);
    free(code);
}

static void describe_by_note(struct v8 *v8, const struct js_code *code,
                             const struct code_note *note, walked_frame_vec *frames)
{
    size_t before = frames->count;
    if (note)
        v8_deopts_describe(v8, &code->deopts, note, code->owner, frames);
    if (frames->count == before)
        vec_push(frames, code->function.frame);
}

void js_code_describe(struct v8 *v8, struct js_code *code, const struct frame *frame,
                      walked_frame_vec *frames)
{
    const struct code_note *note =
        frame->interrupted ? NULL : code_notes_at(&code->deopts.notes, frame->pc);
    if (note)
        describe_by_note(v8, code, note, frames);
    else
        v8_describe(&v8->vm, &code->code,
                    code->deopts.notes.count ? frame->pc : frame_address(frame), frames);
}

u64 v8_describe(struct vm *vm, struct vm_code *code, u64 address, walked_frame_vec *frames)
{
    struct v8 *v8 = (struct v8 *)vm;
    const struct js_code *own = (struct js_code *)code;
    u64 until;
    if (!own->function.frame.module)
        return code->end;
    if (own->deopts.notes.count) {
        describe_by_note(v8, own,
                         code_notes_find_nearest(&own->deopts.notes,
                                                 (struct vm_code_view){vm, code}, address, &until),
                         frames);
        return until;
    }
    size_t rows = vec_count_up_to(&own->positions, offset, address - code->start);
    u64 position = rows ? own->positions.items[rows - 1].position : 0;
    size_t before = frames->count;
    /* A call's number is higher than that of the call that it is in. */
    for (u32 limit = (u32)own->inlinings.count + 1, number; (number = position_inlining(position));
         limit = number) {
        const struct inlining *call = number < limit ? &own->inlinings.items[number - 1] : NULL;
        if (!call || !call->is_read) {
            frames->count = before;
            position = 0;
            break;
        }
        if (call->function.frame.module)
            vec_push(frames, v8_frame_at(v8, &call->function, position));
        position = call->position;
    }
    vec_push(frames, v8_frame_at(v8, &own->function, position));
    return rows < own->positions.count ? code->start + own->positions.items[rows].offset
                                       : code->end;
}

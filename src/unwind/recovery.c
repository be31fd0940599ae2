#include "unwind/recovery.h"

#define FRAME_SEARCH (128 * KIB)
#define SPARE_SEARCH (4 * KIB)

/*
 * OpenSSL's SHA-2 code aligns its stack and moves sp about in its frame. Its CFI finds the old sp
 * in a word just below sp, and the kernel copies nothing below sp. The frame has a spare:
 *
 *     | return address  | <- base + cfa_offset - 8
 *     | saved registers | <- base, the old sp  <-.
 *     | padding         |                        |
 *     | spare           |------------------------|
 *     | locals          | <- sp                  |
 *     | the CFI's word  |------------------------'   not copied
 *
 * It is the first word that leads in this way to the return from a direct call to the function.
 */
bool recover_spare_base(struct walk *walk, const struct rule *rule, u64 *base)
{
    u64 sp = walk_sp(walk), pc;
    for (u64 slot = sp; slot - sp < SPARE_SEARCH && walk_read_copy(walk, slot, base);
         slot += WORD) {
        if (*base - slot > SPARE_SEARCH ||
            !walk_read_copy(walk, *base + (u64)(i64)rule->cfa_offset - WORD, &pc))
            continue;
        const struct map *map = walk_code_map(walk, pc - 1);
        if (map && walk_check_return(walk, map, pc) >= CALL_BY_JUMP)
            return true;
    }
    return false;
}

static bool is_frame_at(struct walk *walk, u64 fp, enum call_verdict least)
{
    u64 address;
    if (!stack_memory_read(walk->memory, fp + WORD, &address))
        return false;
    const struct map *map = walk_code_map(walk, (address &= walk->arch->pointer_mask) - 1);
    return map && walk_check_return(walk, map, address) >= least;
}

/*
 * /proc gives a blocked thread's pc and sp alone, and the C library's wrappers save no fp. So the
 * first frame whose rule counts from fp has none:
 *
 *     | return address |
 *     | saved fp       | <- fp, unknown   ^
 *     | locals         |                  | what the prologue takes from sp
 *     | alloca         | <- sp            v (and more, with alloca)
 *
 * The prologue's figure is tried first. Else the stack is searched upwards, for the return from a
 * direct call to this function.
 */
void recover_frame_pointer(struct walk *walk)
{
    const struct rule *prologue = walk_rule(walk, walk->frame, walk->map, FROM_PROLOGUE);
    u64 sp = walk_sp(walk), fp = sp + (u64)(i64)prologue->cfa_offset;
    if (prologue->kind != RULE_OFFSETS || !is_frame_at(walk, fp, CALL_POSSIBLE))
        for (fp = sp; !is_frame_at(walk, fp, CALL_CERTAIN); fp += WORD)
            if (fp - sp > FRAME_SEARCH || walk->memory->ran_out)
                return;
    frame_set(walk->frame, walk->arch->fp, fp);
}

/*
 * Assembly may keep its CFA in a scratch register while it calls helpers that leave that alone, as
 * OpenSSL's AES-GCM and x264 do:
 *
 *     caller:  mov rax, rsp     its CFA is rax + 8
 *              call helper      by the calling convention, rax is now unknown
 *     helper:  ...              but the sample, taken here, still has it
 *
 * So the callee's value is worth a try, if it points into the stack.
 */
bool recover_scratch_base(struct walk *walk, unsigned number)
{
    u64 base = walk->frame->values[number];
    if (((walk->arch->callee_saved | walk->frame->saved) & BIT(number)) ||
        !stack_memory_has_copy(walk->memory, base))
        return false;
    frame_set(walk->frame, number, base);
    return true;
}

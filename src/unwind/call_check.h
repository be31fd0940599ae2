/*
 * Tests a return address that may be wrong, because it came from a guessed rule or from a stack
 * that has been running since the sample: a call must end there, and it must be able to lead to
 * the function that returns there.
 */
#pragma once

#include "base/table.h"
#include "binary/module.h"

struct code_place {
    struct module *module;
    u64 offset;
};

enum call_verdict {
    CALL_IMPOSSIBLE,
    CALL_POSSIBLE, /* through a pointer or a jump in doubt, or there is no code to tell by */
    CALL_BY_JUMP,  /* a direct call, from which direct jumps lead to that function */
    CALL_CERTAIN,  /* a direct call to that function */
};

struct checked_call {
    struct {
        u64 return_offset, callee_offset;
        u32 caller_module, callee_module;
    } key;
    enum call_verdict verdict;
    bool has_looked_between, may_be_pointer;
    u64 target, between; /* offsets, or 0 */
};

/* A zeroed one is empty. */
struct call_checker {
    TABLE(struct checked_call) calls;
    bool is_borrowed, has_missed; /* as in `struct rule_cache` */
    struct checked_call unknown;  /* what a miss gives */
};

/* The name of the loaded section that holds an address, or "". */
const char *section_at(const struct image *image, u64 address);

enum call_verdict call_check(struct call_checker *checker, struct code_place return_address,
                             struct code_place callee);
/* The offset that the same call goes straight to, in its own module; or 0. */
u64 call_target(struct call_checker *checker, struct code_place return_address,
                struct code_place callee);
/*
 * Whether a function starts there, right after its neighbour's last call, and that call is not
 * known to lead to the callee. The word is then more likely a pointer to the function.
 */
bool call_may_be_pointer(struct call_checker *checker, struct code_place return_address,
                         struct code_place callee);
/*
 * If the call at `return_address` goes straight to a function that calls `callee`, all in one
 * module, gives an offset in that function: of its call, or of its start if it has several.
 */
bool call_between(struct call_checker *checker, struct code_place return_address,
                  struct code_place callee, u64 *offset);
void call_checker_deinit(struct call_checker *checker);

/* When something that was read from a virtual machine may stand for what a sample had. */
#include "runtime/vm/vm.h"
#include "unit.h"

/* Its samples are seconds old, so the length of the test makes no difference. */
static struct vm held_up(void)
{
    return (struct vm){.time = clock_now() - MIN(clock_now() / 2, 60 * SECOND)};
}

static void see_change(struct vm *vm, u64 since_check)
{
    vm_note_check(vm, &(struct vm_age){.checked = vm->time - since_check}, true);
}

TEST(a_late_reading_stands_where_nothing_is_replaced_quickly)
{
    struct vm vm = held_up();
    struct vm_age age;
    see_change(&vm, SECOND);
    vm_note_new(&vm, &age);
    assert_true(vm_vouches(&vm, &age));
}

TEST(else_only_for_the_samples_after_it)
{
    struct vm vm = held_up();
    struct vm_age age;
    see_change(&vm, 60 * MILLISECOND);
    vm_note_new(&vm, &age);
    assert_false(vm_vouches(&vm, &age));
    vm_note_check(&vm, &age, false);
    assert_false(vm_vouches(&vm, &age));
    vm.time = clock_now();
    assert_true(vm_vouches(&vm, &age));
}

TEST(a_prompt_reading_always_stands)
{
    struct vm vm = {.time = clock_now() + 3600 * SECOND};
    struct vm_age age;
    see_change(&vm, 60 * MILLISECOND);
    vm_note_new(&vm, &age);
    assert_true(vm_is_churning(&vm) && vm_vouches(&vm, &age));
}

TEST(what_has_been_out_of_use_is_doubted_however_lately_it_was_read)
{
    struct vm vm = {.time = SECOND};
    struct vm_age age = {.checked = vm.time - MILLISECOND, .used = vm.time - 50 * MILLISECOND};
    assert_true(vm_doubts(&vm, &age));
    vm.time += MILLISECOND;
    assert_false(vm_doubts(&vm, &age));
}

TEST(so_is_what_a_collection_did_not_have_on_its_stack)
{
    struct vm vm = {.time = SECOND, .collected = SECOND - MILLISECOND};
    struct vm_age kept = {.checked = vm.time - 9 * MILLISECOND, .used = vm.collected};
    struct vm_age left = {.checked = kept.checked, .used = vm.collected - MILLISECOND};
    assert_false(vm_doubts(&vm, &kept));
    assert_true(vm_doubts(&vm, &left));
}

RUN_TESTS(CASE(a_late_reading_stands_where_nothing_is_replaced_quickly),
          CASE(else_only_for_the_samples_after_it), CASE(a_prompt_reading_always_stands),
          CASE(what_has_been_out_of_use_is_doubted_however_lately_it_was_read),
          CASE(so_is_what_a_collection_did_not_have_on_its_stack))

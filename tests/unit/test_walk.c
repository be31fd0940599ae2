/* The frames of a walk, of this program's own stack. */
#include <unistd.h>

#include "base/text.h"
#include "capture/host.h"
#include "capture/process/snapshot.h"
#include "pipeline/live/live_machine.h"
#include "unit.h"

#define KEEP __attribute__((noinline))

struct walker_test {
    struct live_machine live;
    struct record record;
    u64 sps[2]; /* of the two innermost frames */
};

/* The walk starts in the caller, with the registers that this will return to it. */
static KEEP void walk_from_caller(struct walker_test *test)
{
    struct source_sink sink = live_machine_sink(&test->live);
    struct thread_state state = thread_state_at(
        test->live.arch, (uintptr_t)__builtin_return_address(0),
        test->sps[0] = (uintptr_t)__builtin_dwarf_cfa(), *(uintptr_t *)__builtin_frame_address(0));
    snapshot_process(getpid(), 0, false, &sink.records);
    source_unwind_thread(&sink, test->live.arch, &state, &test->record);
}

static KEEP void inner(struct walker_test *test)
{
    walk_from_caller(test);
    test->sps[1] = (uintptr_t)__builtin_dwarf_cfa();
}

TEST(frames_have_their_module_offset_and_sp)
{
    static const char *const names[] = {"inner", "frames_have_their_module_offset_and_sp"};
    struct walker_test test = {.record = {.pid = getpid(), .tid = getpid()}};
    struct permits permits = permits_read();
    struct debug_search search = {0};
    struct symbol symbol;
    live_machine_init(&test.live, host_arch(), &search, &permits);
    inner(&test);
    const struct sample *sample = &test.record.sample;
    const struct thread *thread = machine_thread(&test.live.machine, getpid(), getpid());
    assert_false(walk_is_cut(sample->walk_end));
    assert_true(sample->frames.count > 4);
    assert_int_equal(sample->callchain.count, sample->frames.count + 1);
    for (size_t i = 0; i < sample->frames.count; i++) {
        const struct walked_frame *frame = &sample->frames.items[i];
        const struct map *map = address_space_find(&thread->process->space, frame->address);
        assert_int_equal(frame->address, words_at(sample->callchain, i + 1));
        assert_ptr_equal(frame->module, map->module);
        assert_int_equal(frame->offset, map_offset_of(map, frame->address));
        assert_int_equal(frame->kind, FRAME_NATIVE);
        assert_true(i < ARRAY_SIZE(names) ? frame->sp == test.sps[i] : frame->sp > frame[-1].sp);
        assert_true(i >= ARRAY_SIZE(names) ||
                    (module_symbol(frame->module, frame->offset, 0, &symbol) &&
                     text_starts(symbol.name, names[i])));
    }
    live_machine_deinit(&test.live);
}

RUN_TESTS(CASE(frames_have_their_module_offset_and_sp))

/* Labels and intervals, as a recording holds them. */
#include <fcntl.h>
#include <linux/futex.h>

#include "event/waiting.h"
#include "formats/format_1.h"
#include "formats/intervals_io.h"
#include "profile/filter.h"
#include "unit.h"

static void assert_named(struct wait_label label, const char *expected)
{
    u32 code = wait_code_at(wait_label_address(label));
    AUTO_FREE char *name = wait_label_name(wait_label_of_code(code));
    assert_string_equal(name, expected);
    assert_int_equal(format_1_wait_code(expected), code);
}

TEST(labels_have_the_names_of_format_1)
{
    const struct syscall *futex = syscall_by_name("futex"), *read = syscall_by_name("read");
    assert_named((struct wait_label){.state = STATE_RUNNING}, "[ran between samples]");
    assert_named((struct wait_label){STATE_RUNNABLE, CAUSE_FUTEX, futex, true, {0}}, "[runnable]");
    assert_named((struct wait_label){STATE_BLOCKED, CAUSE_UNKNOWN, NULL, true, {0}}, "[blocked]");
    assert_named((struct wait_label){STATE_BLOCKED, CAUSE_TOO_SHORT, NULL, false, {0}},
                 "[blocked: too short to catch a stack]");
    assert_named((struct wait_label){STATE_BLOCKED, CAUSE_PAGE_FAULT, read, true, {0}},
                 "[blocked on a page fault]");
    assert_named((struct wait_label){STATE_BLOCKED, CAUSE_JOIN, futex, true, {0}},
                 "[blocked in futex: join, short waits]");
    assert_named(
        (struct wait_label){STATE_BLOCKED, CAUSE_TIMER, syscall_by_name("poll"), false, {0}},
        "[blocked in poll: sleep]");
    for (const struct syscall *call = syscall_table; call < syscall_table + syscall_count; call++) {
        AUTO_FREE char *name = xasprintf("[blocked in %s]", call->name);
        assert_named(
            (struct wait_label){
                STATE_BLOCKED, wait_cause_of_call(call, NULL).kind, call, false, {0}},
            name);
    }
}

static void assert_call_named(const char *call, u64 second, u64 fourth, const char *expected)
{
    struct wait_cause cause =
        wait_cause_of_call(syscall_by_name(call), (u64[SYSCALL_ARGUMENTS]){4, second, 0, fourth});
    u64 address = wait_label_address(
        (struct wait_label){STATE_BLOCKED, cause.kind, cause.call, false, cause.futex});
    AUTO_FREE char *name = wait_label_name(wait_label_of_code(wait_code_at(address)));
    assert_string_equal(name, expected);
}

TEST(arguments_tell_kinds_of_lock_apart)
{
    assert_call_named("futex", FUTEX_WAIT_PRIVATE, 0, "[blocked in futex]");
    assert_call_named("futex", FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 0,
                      "[blocked in futex: shared]");
    assert_call_named("futex", FUTEX_LOCK_PI_PRIVATE, 0, "[blocked in futex: owned]");
    assert_call_named("futex_wait", 0, 128 | 2, "[blocked in futex_wait]");
    assert_call_named("futex_wait", 0, 2, "[blocked in futex_wait: shared]");
    assert_call_named("fcntl", F_SETLKW, 0, "[blocked in fcntl]");
    assert_call_named("fcntl", F_OFD_SETLKW, 0, "[blocked in fcntl]");
    assert_call_named("fcntl", F_SETPIPE_SZ, 0, "[blocked in fcntl: no lock]");
}

TEST(addresses_are_those_of_the_manual)
{
    struct wait_label label = {
        STATE_BLOCKED, CAUSE_TIMER, syscall_by_name("clock_nanosleep"), false, {0}};
    assert_int_equal(wait_label_address(label), 0x7ff00000104e6230);
    assert_int_equal(wait_code_at(WAIT_LABELS_START + UINT64_C(5) * WAIT_LABEL_SIZE), 0);
    assert_int_equal(wait_label_of_code(UINT32_MAX).kind, CAUSE_UNKNOWN);
}

static const struct interval parts[] = {
    {9000, 9500, 500, 1, 3, {ENDING_WOKEN, 77}, STATE_BLOCKED, false},
    {1000, 2000, 300, 9, -1, {ENDING_UNKNOWN, NO_THREAD}, STATE_BLOCKED, true},
    {3000, 4000, 900, 1, 0, {ENDING_PEER, 4194304}, STATE_BLOCKED, false},
    {4000, 5000, 800, 1, 0, {ENDING_TIMEOUT, NO_THREAD}, STATE_BLOCKED, false}};

static struct record sample_of(const struct interval_list *list)
{
    struct record record = {
        .type = PERF_RECORD_SAMPLE, .time = 9500, .pid = 5, .tid = 6, .sample.intervals = list};
    vec_each (interval, list)
        record.sample.period += interval->time;
    return record;
}

TEST(samples_of_one_time_get_their_own_intervals)
{
    const struct interval_list lists[] = {
        {{CAUSE_FUTEX, syscall_by_name("futex"), true, UINT64_MAX, MEDIUM_UNKNOWN, {0}, NULL},
         parts,
         4},
        {{CAUSE_DESCRIPTOR, syscall_by_name("read"), true, 0, MEDIUM_SERVED_SOCKET, {0}, NULL},
         parts + 1,
         1},
        {{.kind = CAUSE_UNKNOWN}, parts, 1}};
    struct interval_store store = {0};
    AUTO_BUFFER body = {0};
    array_each (list, lists) {
        struct record record = sample_of(list);
        intervals_write(&body, &record);
        intervals_write(&body, &(struct record){.type = RECORD_INTERVALS, .intervals = *list});
    }
    struct cursor cursor = cursor_over(body.items, body.count, false);
    assert_true(interval_store_read(&store, &cursor));
    array_each (list, lists) {
        struct record record = sample_of(list);
        const struct interval_list *read = interval_store_take(&store, &record);
        assert_non_null(read);
        assert_int_equal(read->cause.kind, list->cause.kind);
        assert_ptr_equal(read->cause.call, list->cause.call);
        assert_int_equal(read->cause.has_object, list->cause.has_object);
        assert_int_equal(read->cause.medium, list->cause.medium);
        assert_int_equal(read->cause.object, list->cause.object);
        assert_int_equal(read->count, list->count);
        for (size_t i = 0; i < list->count; i++)
            assert_memory_equal(&read->items[i], &list->items[i],
                                offsetof(struct interval, is_inferred) + 1);
    }
    struct record another = sample_of(lists);
    assert_null(interval_store_take(&store, &another));
    interval_store_deinit(&store);
}

TEST(a_list_that_is_cut_is_refused)
{
    struct record record = sample_of(&(struct interval_list){.items = parts, .count = 2});
    AUTO_BUFFER body = {0};
    intervals_write(&body, &record);
    for (size_t size = 1; size < body.count; size++) {
        struct interval_store store = {0};
        struct cursor cursor = cursor_over(body.items, size, false);
        assert_false(interval_store_read(&store, &cursor));
        assert_null(interval_store_take(&store, &record));
        interval_store_deinit(&store);
    }
}

TEST(ranges_that_overlap_count_once)
{
    static const struct time_range ranges[] = {{9100, 9200}, {1500, 1700}, {1600, 9050}};
    struct interval_list list = {.items = parts, .count = 2};
    struct record record = sample_of(&list);
    struct sample_filter filter = {0};
    struct clipped_intervals clipped = {0};
    array_each (range, ranges)
        filter_add_time(&filter, *range);
    assert_true(filter_clip_sample(&filter, &record, &clipped));
    assert_int_equal(record.sample.period, 150 + 50 + 100);
    assert_int_equal(record.time, 9200);
    vec_deinit(&clipped.parts);
    filter_deinit(&filter);
}

RUN_TESTS(CASE(labels_have_the_names_of_format_1), CASE(arguments_tell_kinds_of_lock_apart),
          CASE(addresses_are_those_of_the_manual),
          CASE(samples_of_one_time_get_their_own_intervals), CASE(a_list_that_is_cut_is_refused),
          CASE(ranges_that_overlap_count_once))

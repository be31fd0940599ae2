/* What is taken from the rings, and when. The rings are plain memory, and the clock is scripted. */
#include "capture/perf/batch.h"
#include "capture/perf/pace.h"
#include "event/record.h"
#include "unit.h"

#define START (100 * SECOND)
#define RING_SIZE (128 * KIB)
#define STACK_ROOM (32 * KIB)
#define BACKLOG MIB

struct bench {
    struct evlist events;
    struct perf_event_mmap_page controls[2];
    u8 data[2][RING_SIZE];
    struct ring rings[2];
    struct batch batch;
    u64 now;
};

static struct bench *bench_create(void)
{
    struct bench *bench = xzalloc(1, sizeof(*bench));
    evlist_add(&bench->events,
               &(struct perf_event_attr){.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
                                                        PERF_SAMPLE_STACK_USER,
                                         .sample_id_all = 1},
               "event");
    for (size_t i = 0; i < 2; i++)
        bench->rings[i] = (struct ring){
            .control = &bench->controls[i], .data = bench->data[i], .size = RING_SIZE};
    return bench;
}

static void bench_destroy(struct bench *bench)
{
    batch_deinit(&bench->batch);
    evlist_deinit(&bench->events);
    free(bench);
}

/* A sample with so much stack, or with none a switch record. */
static void put(struct bench *bench, size_t ring, u64 time, u64 stack_size)
{
    AUTO_BUFFER bytes = {0};
    record_begin(&bytes, stack_size ? PERF_RECORD_SAMPLE : PERF_RECORD_SWITCH, 0);
    buffer_u64(&bytes, time);
    if (stack_size) {
        buffer_u64(&bytes, 1);
        buffer_u64(&bytes, STACK_ROOM);
        buffer_fill(&bytes, (u8)time, STACK_ROOM);
        buffer_u64(&bytes, stack_size);
        if (bench->events.events.items[0].attr.sample_type &
            (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC))
            buffer_u64(&bytes, 0);
    }
    record_end(&bytes, 0);
    __u64 *head = &bench->controls[ring].data_head;
    size_t at = *head % RING_SIZE, first = MIN(bytes.count, RING_SIZE - at);
    memcpy(bench->data[ring] + at, bytes.items, first);
    memcpy(bench->data[ring], bytes.items + first, bytes.count - first);
    *head += bytes.count;
}

static void take(struct bench *bench, u64 horizon)
{
    struct clock clock = scripted_clock(&bench->now);
    array_each (ring, bench->rings)
        batch_take_ring(&bench->batch, &bench->events, ring, horizon, &clock);
}

static struct record record_at(const struct bench *bench, size_t index)
{
    struct record record;
    assert_true(record_decode(&bench->events,
                              bench->batch.bytes.items + bench->batch.entries.items[index].offset,
                              &record));
    return record;
}

static void assert_times(struct bench *bench, const u64 *times, size_t count)
{
    batch_sort(&bench->batch);
    assert_int_equal(bench->batch.entries.count, count);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(record_at(bench, i).time, times[i]);
    batch_clear(&bench->batch);
}

TEST(records_past_the_horizon_wait_for_older_ones)
{
    struct bench *bench = bench_create();
    put(bench, 0, 20, 0);
    put(bench, 0, 50, 0);
    put(bench, 1, 10, 0);
    bench->now = 60;
    take(bench, 30);
    assert_times(bench, (const u64[]){10, 20}, 2);
    put(bench, 1, 40, 0);
    take(bench, 60);
    assert_times(bench, (const u64[]){40, 50}, 2);
    assert_int_equal(bench->controls[0].data_tail, bench->controls[0].data_head);
    bench_destroy(bench);
}

TEST(a_record_from_the_future_holds_nothing_up)
{
    struct bench *bench = bench_create();
    put(bench, 0, SECOND, 0);
    put(bench, 0, 20, 0);
    take(bench, bench->now = 30);
    assert_times(bench, (const u64[]){20, SECOND}, 2);
    bench_destroy(bench);
}

TEST(only_the_filled_part_of_a_stack_is_kept)
{
    struct bench *bench = bench_create();
    for (u64 time = 1; time <= 10; time++) { /* some wrap round the ring's end */
        put(bench, 0, time, 800);
        take(bench, bench->now = time);
        struct record record = record_at(bench, time - 1);
        assert_int_equal(record.sample.stack_size, 800);
        assert_int_equal(record.sample.stack[799], time);
    }
    assert_in_range(bench->batch.bytes.count, 8000, 9000);
    bench_destroy(bench);
}

TEST(a_backlog_costs_stacks_and_then_samples)
{
    struct bench *bench = bench_create();
    struct batch *batch = &bench->batch;
    const size_t backlogs[] = {BACKLOG + 8, BACKLOG * 3 / 2 + 8};
    batch->backlog = BACKLOG;
    array_each (backlog, backlogs) {
        vec_extend_to(&batch->bytes, *backlog);
        put(bench, 0, ++bench->now, 800);
        put(bench, 0, ++bench->now, 0);
        take(bench, bench->now);
    }
    assert_int_equal(batch->counts.dropped, 1);
    assert_true(batch->entries.items[0].has_lost_stack);
    assert_int_equal(batch->entries.count, 3);
    assert_int_equal(record_at(bench, 0).type, PERF_RECORD_SAMPLE);
    assert_int_equal(record_at(bench, 0).sample.stack_size, 0);
    assert_int_equal(record_at(bench, 2).type, PERF_RECORD_SWITCH);
    bench_destroy(bench);
}

TEST(thinning_keeps_whole_stacks_and_totals)
{
    struct bench *bench = bench_create();
    struct batch *batch = &bench->batch;
    u64 weights[2] = {0};
    bench->events.events.items[0].attr.freq = 1;
    batch->backlog = BACKLOG;
    for (size_t i = 0; i < 20000; i++) { /* 16 times the backlog, from two threads in lockstep */
        put(bench, 0, bench->now += 1000, 800);
        take(bench, bench->now);
    }
    vec_each (entry, &batch->entries) {
        weights[entry->time / 1000 % 2] += entry->weight;
        assert_int_equal(record_at(bench, (size_t)(entry - batch->entries.items)).sample.stack_size,
                         800);
    }
    assert_in_range(batch->bytes.count, BACKLOG, 2 * BACKLOG);
    assert_int_equal(batch->counts.dropped, 0);
    assert_int_equal(batch->counts.thinned + batch->entries.count, 20000);
    assert_in_range(weights[0], 8000, 12000);
    assert_in_range(weights[1], 8000, 12000);
    bench_destroy(bench);
}

TEST(samples_that_are_not_weighed_by_period_are_not_thinned)
{
    static const u64 fields[] = {0, PERF_SAMPLE_WEIGHT, PERF_SAMPLE_DATA_SRC};
    array_each (field, fields) {
        struct bench *bench = bench_create();
        struct perf_event_attr *attr = &bench->events.events.items[0].attr;
        attr->freq = 1;
        attr->sample_type |= *field;
        bench->batch.thinning = 4;
        for (size_t i = 0; i < 100; i++) {
            put(bench, 0, ++bench->now, 800);
            take(bench, bench->now);
        }
        assert_int_equal(bench->batch.counts.samples, 100);
        assert_int_equal(bench->batch.entries.count == 100, *field != 0);
        bench_destroy(bench);
    }
}

/* The thinning after a second in which so many samples came. */
static u16 thinning_at(u64 rate, u64 most)
{
    struct pace pace;
    pace_init(&pace, &(struct pace_setup){.most_samples = most}, START);
    for (u64 now = START + MILLISECOND; now <= START + SECOND; now += MILLISECOND)
        pace_note_visit(&pace, &(struct pace_finds){.samples = rate / 1000}, now);
    return pace.thinning;
}

TEST(only_a_usual_rate_is_thinned_and_only_when_many_cpus_are_busy)
{
    assert_int_equal(thinning_at(4000, 64000), 1);
    assert_int_equal(thinning_at(64000, 64000), 1);
    assert_int_equal(thinning_at(128000, 64000), 2);
    assert_int_equal(thinning_at(256000, 64000), 4);
    assert_int_equal(thinning_at(256000, 0), 1);
}

/* Has the same found each millisecond for a second. Returns the visits after which it was muted. */
static u64 times_muted(struct pace *pace, struct pace_finds finds)
{
    u64 muted = 0;
    for (size_t i = 0; i < 1000; i++) {
        pace_note_visit(pace, &finds, pace->last_visit + MILLISECOND);
        pace_update_doorbell(pace);
        muted += pace->is_muted;
        assert_int_equal(pace_next_glance(pace) <= MILLISECOND, pace->is_muted);
    }
    return muted;
}

TEST(the_doorbell_rings_for_new_programs_but_not_for_a_flood)
{
    struct pace pace;
    pace_init(&pace, &(struct pace_setup){.has_doorbell = true}, START);
    assert_int_equal(times_muted(&pace, (struct pace_finds){.side_band = 20, .execs = 1}), 0);
    assert_in_range(times_muted(&pace, (struct pace_finds){.side_band = 20}), 990, 1000);
    assert_in_range(times_muted(&pace, (struct pace_finds){0}), 1, 100);
    assert_false(pace.is_muted);
    pace_init(&pace, &(struct pace_setup){0}, START);
    assert_int_equal(pace_next_glance(&pace), MILLISECOND);
    pace_init(&pace, &(struct pace_setup){.is_agent = true}, START);
    assert_int_equal(pace_next_glance(&pace), UINT64_MAX);
}

TEST(a_small_ring_is_emptied_before_it_is_full)
{
    struct pace pace;
    pace_init(&pace, &(struct pace_setup){.copies_stacks = true, .span = 16 * MILLISECOND}, START);
    assert_int_equal(pace_next_pause(&pace, false, START + 60 * SECOND), 8 * MILLISECOND);
    assert_int_equal(pace_due(&pace), START + 10 * MILLISECOND);
}

TEST(pauses_grow_while_no_stack_is_in_a_hurry)
{
    struct pace pace;
    pace_init(&pace, &(struct pace_setup){.copies_stacks = true}, START);
    assert_int_equal(pace_next_pause(&pace, false, START), 400 * MICROSECOND);
    assert_int_equal(pace_next_pause(&pace, false, START + SECOND), 10 * MILLISECOND);
    assert_int_equal(pace_next_pause(&pace, false, START + 60 * SECOND), 32 * MILLISECOND);
    pace_hurry(&pace, START + 60 * SECOND);
    assert_int_equal(pace_next_pause(&pace, false, START + 60 * SECOND - 1), 400 * MICROSECOND);
    assert_int_equal(pace_next_pause(&pace, false, START + 62 * SECOND), 400 * MICROSECOND);
    assert_int_equal(pace_next_pause(&pace, false, START + 110 * SECOND), 10 * MILLISECOND);
}

TEST(pauses_grow_and_more_is_kept_while_the_kernel_walks_every_stack)
{
    struct pace pace;
    pace_init(&pace, &(struct pace_setup){.copies_stacks = true, .most_samples = 64000}, START);
    pace_note_visit(&pace, &(struct pace_finds){.samples = 500000, .walked = 500000},
                    START + SECOND);
    assert_int_equal(pace_next_pause(&pace, false, START + SECOND), 100 * MILLISECOND);
    assert_int_equal(pace_due(&pace), START + 1140 * MILLISECOND);
    assert_int_equal(pace.thinning, 1);
    pace_hurry(&pace, START + SECOND);
    assert_int_equal(pace_next_pause(&pace, false, START + SECOND), 2 * MILLISECOND);
    pace_note_visit(&pace,
                    &(struct pace_finds){.samples = 500000, .walked = 450000, .copies = 50000},
                    START + 2 * SECOND);
    assert_int_equal(pace_next_pause(&pace, false, START + 2 * SECOND), 400 * MICROSECOND);
    assert_int_equal(pace.thinning, 2);
}

TEST(switches_are_fetched_each_tick_and_an_agent_seldom)
{
    struct pace pace;
    u64 later = START + 60 * SECOND;
    pace_init(&pace, &(struct pace_setup){.copies_stacks = true, .has_switches = true}, START);
    assert_int_equal(pace_next_pause(&pace, true, later), 2 * MILLISECOND);
    assert_int_equal(pace_next_pause(&pace, false, later), 4 * MILLISECOND);
    pace_note_visit(&pace, &(struct pace_finds){0}, later);
    assert_int_equal(pace_due(&pace), later + 40 * MILLISECOND);
    pace_init(&pace, &(struct pace_setup){.copies_stacks = true, .is_agent = true}, START);
    assert_int_equal(pace_next_pause(&pace, false, START), 500 * MILLISECOND);
    assert_int_equal(pace_due(&pace), UINT64_MAX);
}

/* Of so many switches a second, how many are sampled in ten seconds. */
static u64 sampled_of(u64 rate)
{
    struct pace pace;
    u64 sampled = 0;
    bool is_on = true;
    pace_init(&pace, &(struct pace_setup){.wait_stacks_a_second = 1000}, START);
    for (u64 now = START + SWITCH_TICK; now <= START + 10 * SECOND; now += SWITCH_TICK) {
        u64 count = is_on ? rate * SWITCH_TICK / SECOND : 0;
        sampled += count;
        pace_note_visit(&pace, &(struct pace_finds){.wait_stacks = count}, now);
        is_on ^= pace_update_ration(&pace, now);
    }
    return sampled;
}

TEST(samples_at_switches_keep_to_their_ration)
{
    assert_int_equal(sampled_of(1000), 10000);
    /* Ten seconds' worth, two that were saved up, and at most one tick's overshoot. */
    assert_in_range(sampled_of(100000), 11900, 12200);
}

RUN_TESTS(CASE(records_past_the_horizon_wait_for_older_ones),
          CASE(a_record_from_the_future_holds_nothing_up),
          CASE(only_the_filled_part_of_a_stack_is_kept),
          CASE(a_backlog_costs_stacks_and_then_samples),
          CASE(thinning_keeps_whole_stacks_and_totals),
          CASE(samples_that_are_not_weighed_by_period_are_not_thinned),
          CASE(only_a_usual_rate_is_thinned_and_only_when_many_cpus_are_busy),
          CASE(the_doorbell_rings_for_new_programs_but_not_for_a_flood),
          CASE(a_small_ring_is_emptied_before_it_is_full),
          CASE(pauses_grow_while_no_stack_is_in_a_hurry),
          CASE(pauses_grow_and_more_is_kept_while_the_kernel_walks_every_stack),
          CASE(switches_are_fetched_each_tick_and_an_agent_seldom),
          CASE(samples_at_switches_keep_to_their_ration))

/* The decisions of `ferv calls`: pairing hits, spending slots, floods, lengths and the format. */
#include "analysis/calls/lengths.h"
#include "binary/name_match.h"
#include "formats/calls_io.h"
#include "pipeline/calls/flood.h"
#include "pipeline/calls/pairing.h"
#include "pipeline/calls/probe_plan.h"
#include "pipeline/live/slice.h"
#include "profile/call_ranges.h"
#include "unit.h"

#define SITE 0x401000

struct script {
    struct pairing pairing;
    call_list calls;
    struct call_event event; /* what the next hits have in common */
};

static void collect(void *calls, const struct call *call)
{
    vec_push((call_list *)calls, *call);
}

static void script_init(struct script *script, struct function_traits traits)
{
    *script =
        (struct script){.event = {.traits = traits, .pid = 1, .tid = 1, .return_address = SITE}};
    pairing_init(&script->pairing, collect, &script->calls);
}

static void hit(struct script *script, enum probe_role role, u64 time, u64 frame)
{
    script->event.role = role;
    script->event.time = time;
    script->event.frame = frame;
    pairing_add(&script->pairing, &script->event);
}

/* "returned 2-3, open 1-9", in the order in which they ended. The recording ends at 99. */
static void assert_calls(struct script *script, const char *expected)
{
    static const char *const ends[] = {"returned", "thrown", "open", "jumped", "unwound", "unseen"};
    AUTO_BUFFER text = {0};
    pairing_end_all(&script->pairing, 99, true);
    vec_each (call, &script->calls)
        buffer_printf(&text, "%s%s %d-%d", text.count ? ", " : "", ends[call->how],
                      (int)call->start, (int)call->end);
    assert_string_equal(buffer_as_text(&text), expected);
    pairing_deinit(&script->pairing);
    vec_deinit(&script->calls);
}

static const struct function_traits plain = {.has_all_exits = true};

TEST(a_return_ends_the_call_in_its_frame)
{
    struct script script;
    script_init(&script, plain);
    hit(&script, PROBE_RETURN, 1, 900); /* of a call from before the probes */
    hit(&script, PROBE_ENTRY, 2, 900);
    hit(&script, PROBE_ENTRY, 3, 800);
    hit(&script, PROBE_ENTRY, 4, 700);
    hit(&script, PROBE_RETURN, 5, 800);
    assert_calls(&script, "returned 3-5, unwound 4-4, open 2-99");
}

TEST(an_unwound_call_ends_at_the_first_throw_or_has_no_length)
{
    struct script script;
    script_init(&script, plain);
    hit(&script, PROBE_ENTRY, 1, 900);
    hit(&script, PROBE_ENTRY, 10, 900);
    hit(&script, PROBE_THROW, 12, 500);
    hit(&script, PROBE_THROW, 18, 500);
    hit(&script, PROBE_ENTRY, 20, 900);
    hit(&script, PROBE_THROW, 22, 500); /* it catches this one */
    hit(&script, PROBE_RETURN, 25, 900);
    assert_calls(&script, "unwound 1-1, thrown 10-12, returned 20-25");
}

TEST(a_catch_ends_the_calls_below_it)
{
    struct script script;
    script_init(&script, plain);
    hit(&script, PROBE_ENTRY, 1, 900);
    hit(&script, PROBE_ENTRY, 2, 800);
    hit(&script, PROBE_CATCH, 3, 600); /* inside both */
    hit(&script, PROBE_CATCH, 7, 800); /* in the outer one */
    hit(&script, PROBE_CATCH, 9, 900);
    assert_calls(&script, "thrown 2-7, thrown 1-9");
}

TEST(calls_that_tail_jumps_have_joined_end_together)
{
    struct script script;
    script_init(&script, plain);
    script.event.has_site_probe = true;
    hit(&script, PROBE_ENTRY, 1, 900);
    hit(&script, PROBE_JUMP, 2, 900);
    hit(&script, PROBE_ENTRY, 3, 900);
    hit(&script, PROBE_JUMP, 4, 900);
    hit(&script, PROBE_SITE, 8, 900);
    assert_calls(&script, "returned 3-8, returned 1-8");
}

TEST(a_site_ends_only_a_call_that_has_jumped_since_it_was_probed)
{
    struct script script;
    script_init(&script, plain);
    hit(&script, PROBE_ENTRY, 1, 900);
    hit(&script, PROBE_JUMP, 2, 900);
    hit(&script, PROBE_SITE, 8, 900); /* another function's, through the same pointer */
    script.event.has_site_probe = true;
    hit(&script, PROBE_ENTRY, 10, 900);
    hit(&script, PROBE_JUMP, 11, 900);
    hit(&script, PROBE_SITE, 15, 900);
    hit(&script, PROBE_ENTRY, 20, 900);
    hit(&script, PROBE_JUMP, 21, 900); /* a branch that is not taken */
    hit(&script, PROBE_RETURN, 23, 900);
    hit(&script, PROBE_SITE, 24, 900);
    assert_calls(&script, "jumped 1-2, returned 10-15, returned 20-23");
}

TEST(with_only_sites_a_call_from_elsewhere_is_unseen)
{
    struct script script;
    script_init(&script, (struct function_traits){0});
    hit(&script, PROBE_ENTRY, 1, 900);
    script.event.has_site_probe = true;
    hit(&script, PROBE_ENTRY, 5, 900);
    hit(&script, PROBE_SITE, 7, 900);
    assert_calls(&script, "unseen 1-1, returned 5-7");
}

TEST(a_loop_or_a_part_goes_on_with_its_call)
{
    struct script script;
    script_init(&script, plain);
    hit(&script, PROBE_ENTRY, 1, 900);
    hit(&script, PROBE_INNER_ENTRY, 2, 900);
    hit(&script, PROBE_RETURN, 3, 900);
    hit(&script, PROBE_INNER_ENTRY, 4, 900);
    script.event.traits.loops_to_entry = true;
    hit(&script, PROBE_ENTRY, 5, 900);
    hit(&script, PROBE_RETURN, 6, 900);
    assert_calls(&script, "returned 1-3, returned 4-6");
}

TEST(a_goroutine_may_change_its_stack_and_thread)
{
    struct script script;
    script_init(&script, (struct function_traits){.is_of_tasks = true, .has_all_exits = true});
    script.event.goroutine = 7;
    hit(&script, PROBE_ENTRY, 1, 900);
    hit(&script, PROBE_ENTRY, 2, 800);
    hit(&script, PROBE_ENTRY, 2, 800); /* it was preempted at the probe, as it is again below */
    script.event.goroutine = 8;
    hit(&script, PROBE_ENTRY, 3, 800);
    script.event.goroutine = 7;
    script.event.tid = 2;
    hit(&script, PROBE_RETURN, 4, 5800);
    hit(&script, PROBE_RETURN, 4, 5800);
    hit(&script, PROBE_RETURN, 5, 5900);
    assert_calls(&script, "returned 2-4, returned 1-5, open 3-99");
}

TEST(no_call_spans_a_time_in_which_hits_were_missed)
{
    struct script script;
    script_init(&script, plain);
    hit(&script, PROBE_ENTRY, 1, 900);
    pairing_end_all(&script.pairing, 0, false);
    hit(&script, PROBE_RETURN, 50, 900);
    hit(&script, PROBE_ENTRY, 60, 900);
    pairing_end_thread(&script.pairing, 1, 1, 70);
    assert_calls(&script, "unseen 1-1, open 60-70");
}

TEST(a_plan_fits_its_slots_and_watches_some_way_out)
{
    u64 seed = 1;
    for (int i = 0; i < 5000; i++) {
        struct probe_needs needs = {1 + random_below(&seed, 2), 1 + random_below(&seed, 6),
                                    random_below(&seed, 3), random_below(&seed, 6)};
        size_t slots = random_below(&seed, 16);
        struct probe_plan plan;
        bool fits = probe_plan_choose(needs, slots, &plan);
        assert_int_equal(fits, slots > needs.entries);
        size_t sites = plan.takes_sites ? needs.sites : plan.learns_sites;
        size_t used = needs.entries + plan.takes_returns * needs.returns +
                      plan.takes_jumps * needs.jumps + sites;
        assert_true(!fits ||
                    (used <= slots && (plan.learns_sites || (plan.takes_returns && !needs.jumps))));
        if (slots >= needs.entries + needs.returns + needs.jumps + MAX(needs.sites, 1))
            assert_true(plan.takes_returns && (plan.takes_jumps || !needs.jumps));
    }
}

/* When the probes must first rest, if each call has two hits; or 0 if not within ten seconds. */
static u64 time_to_rest(u64 estimate, u64 cost, u64 between_calls, u32 cpus, u64 preempted)
{
    struct flood flood;
    u64 time = SECOND, found = 0;
    flood_init(&flood);
    for (u64 hits = 0; time < 11 * SECOND && !found; hits++) {
        for (u32 cpu = 0; cpu < cpus; cpu++)
            found = flood_add_hit(&flood, cpu, time + cost * cpu / cpus, estimate) ? time - SECOND
                                                                                   : found;
        time += cost + hits % 2 * between_calls + (hits % 300 ? 0 : preempted);
        if (preempted && hits % 300 == 0)
            flood_add_preemption(&flood, 0);
    }
    flood_deinit(&flood);
    return found;
}

TEST(probes_rest_in_a_flood_and_not_in_a_busy_server)
{
    assert_in_range(time_to_rest(1200, 1200, 10, 1, 0), SECOND * 9 / 10, SECOND * 11 / 10);
    assert_in_range(time_to_rest(10000, 20000, 100, 1, 0), SECOND * 9 / 10, SECOND * 11 / 10);
    assert_in_range(time_to_rest(10000, 10000, 100, 1, 3 * MILLISECOND), SECOND, 3 * SECOND);
    assert_int_equal(time_to_rest(10000, 10000, 12000, 1, 0), 0);
    assert_int_equal(time_to_rest(1200, 1200, 8000, 1, 0), 0);
    assert_in_range(time_to_rest(1200, 1200, 8000, 16, 0), 1, 2 * SECOND);
}

static void add_lengths(u64_vec *lengths, size_t count, u64 length)
{
    while (count--)
        vec_push(lengths, length);
}

TEST(the_slow_ones_are_those_that_the_tail_spends_its_time_in)
{
    u64_vec lengths = {0};
    add_lengths(&lengths, 9000, 100);
    assert_int_equal(lengths_slow_from(&lengths, 3), UINT64_MAX);
    add_lengths(&lengths, 980, 400);
    assert_in_range(lengths_slow_from(&lengths, 3), 101, 400);
    add_lengths(&lengths, 19, 9000);
    add_lengths(&lengths, 1, 5000000); /* a stall */
    assert_in_range(lengths_slow_from(&lengths, 3), 401, 9000);
    assert_int_equal(lengths_quantile(&lengths, 900), 100);
    assert_int_equal(lengths_quantile(&lengths, 990), 400);
    assert_int_equal(lengths_quantile(&lengths, 999), 9000);
    length_buckets buckets = {0};
    lengths_histogram(&lengths, &buckets);
    assert_int_equal(buckets.count, 15);
    assert_memory_equal(&buckets.items[1], (&(struct length_bucket){200, 500, 980, 392000}),
                        sizeof(*buckets.items));
    assert_int_equal(vec_last(&buckets)->from, 5000000);
    vec_deinit(&buckets);
    vec_deinit(&lengths);
}

TEST(a_long_run_stands_out_only_among_short_ones)
{
    u64 usual = 0;
    for (int i = 0; i < 200; i++)
        assert_false(slice_run_stands_out(&usual, 50 * MICROSECOND));
    assert_true(slice_run_stands_out(&usual, 2 * MILLISECOND));
    for (int i = 0; i < 10; i++)
        slice_run_stands_out(&usual, 2 * MILLISECOND);
    assert_false(slice_run_stands_out(&usual, 2 * MILLISECOND));
}

static enum name_match match_of(const char *raw, const char *wanted)
{
    AUTO_FREE char *name = name_in_source(raw);
    return name_match(raw, name, wanted);
}

TEST(a_copy_is_its_function_and_a_closure_is_not)
{
    assert_int_equal(match_of("handle.constprop.0.cold", "handle"), MATCH_WHOLE);
    assert_int_equal(match_of("_ZN3app6handleEi.isra.0", "handle"), MATCH_UNQUALIFIED);
    assert_int_equal(match_of("free@@GLIBC_2.2.5", "free"), MATCH_WHOLE);
    assert_int_equal(match_of("main.partition", "partition"), MATCH_UNQUALIFIED);
    assert_int_equal(match_of("main.handle.func1", "handle"), MATCH_PART);
    assert_int_equal(match_of("_ZZ6handlevENKUlvE_clEv", "handle"), MATCH_PART);
    assert_int_equal(wanted_name_of("app::handle").file_length, 0);
    assert_string_equal(wanted_name_of("libc.so.6:free").function, "free");
}

TEST(calls_survive_their_chunks_and_damage_is_refused)
{
    struct call_log log = {0};
    struct call_packer packer = {0};
    call_list written = {0}, read = {0};
    u64 seed = 2;
    vec_extend_to(&log.functions, 3);
    vec_extend_to(&log.callers, 300);
    for (int i = 1; i <= 1000; i++) {
        u64 start = random_below(&seed, BIT(30)) << 20;
        vec_push(&written,
                 (struct call){start, start + random_below(&seed, SECOND),
                               (i32)random_below(&seed, BIT(22)), (i32)random_below(&seed, BIT(22)),
                               (u32)random_below(&seed, 300), (u16)random_below(&seed, 3),
                               (u8)random_below(&seed, CALL_END_COUNT)});
        call_packer_add(&packer, vec_last(&written));
        if (i % 250)
            continue;
        calls_keep(&log, cursor_over(packer.body.items, packer.body.count, false));
        packer.body.count = 0;
    }
    assert_true(calls_unpack(&log, &read));
    assert_int_equal(read.count, written.count);
    for (size_t i = 0; i < read.count; i++)
        assert_memory_equal(&read.items[i], &written.items[i], offsetof(struct call, how) + 1);
    log.callers.count = 100;
    assert_false(calls_unpack(&log, &read));
    buffer_deinit(&packer.body);
    call_log_deinit(&log);
    vec_deinit(&written);
    vec_deinit(&read);
}

/* Of a wait from 0 to 1000, in calls from 100 to 200 and 300 to 500. */
static u64 time_inside(u64 time, u64 frame)
{
    struct call_log log = {0};
    call_list calls = {0};
    struct call_ranges ranges;
    struct clipped_intervals clipped = {0};
    vec_extend_to(&log.functions, 1);
    vec_push(&log.callers, (struct call_site){.address = SITE});
    vec_push(&calls, (struct call){.start = 300, .end = 500, .tid = 1});
    vec_push(&calls, (struct call){.start = 350, .end = 400, .tid = 1});
    vec_push(&calls, (struct call){.start = 100, .end = 200, .tid = 1});
    vec_push(&calls, (struct call){.start = 0, .end = 1000, .tid = 2});
    call_ranges_init(&ranges, &log, &calls);
    struct interval wait = {.end = 1000, .time = time, .state = STATE_BLOCKED};
    struct interval_list list = {.items = &wait, .count = 1};
    struct record record = {.tid = 1,
                            .sample = {.callchain = {(u8 *)&frame, 1, false}, .intervals = &list}};
    u64 inside = call_ranges_clip_sample(&ranges, &record, &clipped) ? record.sample.period : 0;
    call_ranges_deinit(&ranges);
    call_log_deinit(&log);
    vec_deinit(&calls);
    vec_deinit(&clipped.parts);
    return inside;
}

TEST(a_merged_wait_is_inside_a_call_only_if_its_stack_is)
{
    assert_int_equal(time_inside(1000, 0), 300);
    assert_int_equal(time_inside(600, 0), 0);
    assert_int_equal(time_inside(250, SITE - 1), 250);
}

RUN_TESTS(CASE(a_return_ends_the_call_in_its_frame),
          CASE(an_unwound_call_ends_at_the_first_throw_or_has_no_length),
          CASE(a_catch_ends_the_calls_below_it),
          CASE(calls_that_tail_jumps_have_joined_end_together),
          CASE(a_site_ends_only_a_call_that_has_jumped_since_it_was_probed),
          CASE(with_only_sites_a_call_from_elsewhere_is_unseen),
          CASE(a_loop_or_a_part_goes_on_with_its_call),
          CASE(a_goroutine_may_change_its_stack_and_thread),
          CASE(no_call_spans_a_time_in_which_hits_were_missed),
          CASE(a_plan_fits_its_slots_and_watches_some_way_out),
          CASE(probes_rest_in_a_flood_and_not_in_a_busy_server),
          CASE(the_slow_ones_are_those_that_the_tail_spends_its_time_in),
          CASE(a_long_run_stands_out_only_among_short_ones),
          CASE(a_copy_is_its_function_and_a_closure_is_not),
          CASE(calls_survive_their_chunks_and_damage_is_refused),
          CASE(a_merged_wait_is_inside_a_call_only_if_its_stack_is))

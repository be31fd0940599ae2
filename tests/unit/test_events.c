/* From text to attrs. Configs marked "recorded" are those in perf's recordings of real hardware. */
#include <errno.h>
#include <linux/hw_breakpoint.h>

#include "capture/perf/default_counts.h"
#include "capture/perf/memory_events.h"
#include "capture/perf/negotiate.h"
#include "capture/sampling.h"
#include "machines.h"

/* "NAME TYPE:CONFIG", with ",CONFIG1" and "#GROUP" where they are not 0. Frees the list. */
static void assert_events(struct evlist list, const char *expected)
{
    AUTO_BUFFER text = {0};
    vec_each (event, &list.events) {
        buffer_printf(&text, "%s%s %u:%llx", text.count ? "; " : "", event->name, event->attr.type,
                      event->attr.config);
        if (event->attr.config1)
            buffer_printf(&text, ",%llx", event->attr.config1);
        if (event->group)
            buffer_printf(&text, "#%u", event->group);
    }
    evlist_deinit(&list);
    assert_string_equal(buffer_as_text(&text), expected);
}

TEST(every_kind_of_name)
{
    use_machine(INTEL_SERVER);
    assert_events(parsed("cs,L1-dcache-load-misses:u,rc4"),
                  "cs 1:3; L1-dcache-load-misses:u 3:10000; rc4 4:c4" /* recorded */);
    assert_events(parsed("cpu/event=0x3c,umask=1,inv/u,cpu/r1a8/"),
                  "cpu/event=0x3c,umask=1,inv/u 4:80013c; cpu/r1a8/ 4:1a8");
    assert_events(parsed("cpu/mem-loads,ldlat=64/pp"),
                  "cpu/mem-loads,ldlat=64/pp 4:1cd,40" /* recorded */);
    assert_events(parsed("mem-loads:P,cpu/config=5,name=five/"), "mem-loads:P 4:1cd,3; five 4:5");
    assert_events(parsed("{cycles,faults:k}:Su,cs"), "cycles:u 0:0#1; faults:ku 1:2#1; cs 1:3");
}

static struct evlist memory_events(bool stores)
{
    pmu_list pmus = {0};
    pmus_read(&pmus);
    AUTO_FREE char *text = memory_events_for(&pmus, &(struct memory_choice){true, stores, 64});
    pmus_deinit(&pmus);
    return text ? parsed(text) : (struct evlist){.groups = 0};
}

TEST(loads_and_stores)
{
    use_machine(INTEL_SERVER);
    assert_events(memory_events(true),
                  "cpu/mem-loads,ldlat=64/P 4:1cd,40; cpu/mem-stores/P 4:82d0");
    use_machine(INTEL_SERVER, "cpu/events/mem-loads-aux=event=0x03,umask=0x82");
    assert_events(memory_events(false),
                  "cpu/mem-loads-aux/ 4:8203#1; cpu/mem-loads,ldlat=64/P 4:1cd,40#1");
    use_machine("cpu/type=4", "ibs_op/type=11");
    assert_events(memory_events(true), "ibs_op// 11:0");
    use_machine("cpu/type=4");
    assert_events(memory_events(true), "");
}

TEST(an_uncore_alias_opens_on_each_box_with_its_scale)
{
    use_machine(INTEL_SERVER);
    struct evlist list = parsed("imc/cas_count_read/");
    assert_true(list.events.items[1].is_uncore && list.events.items[1].scale == 0.5);
    assert_string_equal(list.events.items[1].unit, "MiB");
    assert_events(list, "uncore_imc_0/cas_count_read/ 13:100000004; "
                        "uncore_imc_1/cas_count_read/ 14:100000004");
}

TEST(hybrid_opens_both_pmus)
{
    use_machine(INTEL_HYBRID);
    struct evlist list = parsed("cycles:ppp");
    assert_int_equal(list.events.items[0].attr.precise_ip, 3);
    assert_true(event_runs_on(&list.events.items[0], 4) &&
                !event_runs_on(&list.events.items[0], 3));
    assert_events(
        list, "cpu_atom/cycles/ppp 0:700000000; cpu_core/cycles/ppp 0:400000000" /* recorded */);
    assert_events(parsed("{cycles,r1a,cs}"),
                  "cpu_atom/cycles/ 0:700000000#1; cpu_core/cycles/ 0:400000000#2; "
                  "cpu_atom/r1a/ 7:1a#1; cpu_core/r1a/ 4:1a#2; cs 1:3#3");
    assert_events(parsed("cpu_core/instructions/"), "cpu_core/instructions/ 0:400000001");
}

TEST(top_down_is_a_group_led_by_slots)
{
    use_machine(INTEL_SERVER);
    struct evlist list = {0};
    assert_succeeds(default_counts_add(&list, false));
    while (!list.events.items[0].group)
        evlist_remove(&list, 0);
    assert_events(list, "cpu/slots/ 4:400#1; cpu/topdown-retiring/ 4:8000#1; cpu/topdown-bad-spec/ "
                        "4:8100#1; cpu/topdown-fe-bound/ 4:8200#1; cpu/topdown-be-bound/ 4:8300#1");
}

TEST(vendor_names)
{
#ifndef __x86_64__
    skip();
#endif
    use_machine(INTEL_SERVER);
    assert_events(parsed("br_misp_retired.all_branches:u"), "br_misp_retired.all_branches:u 4:c5");
    assert_events(parsed("MEM_TRANS_RETIRED.LOAD_LATENCY:ldlat=64:pp"),
                  "MEM_TRANS_RETIRED.LOAD_LATENCY:ldlat=64:pp 4:1cd,40" /* recorded */);
}

TEST(breakpoints)
{
    struct evlist list = parsed("mem:0x1000/8:w:u,mem:0x2000:x,mem:12288");
    const struct event *events = list.events.items;
    assert_true(events[0].attr.bp_len == 8 && events[0].attr.bp_type == HW_BREAKPOINT_W &&
                events[0].attr.exclude_kernel);
    assert_true(events[1].attr.bp_addr == 0x2000 && events[1].attr.bp_type == HW_BREAKPOINT_X);
    assert_true(events[2].attr.bp_addr == 0x3000 && events[2].attr.bp_type == HW_BREAKPOINT_RW);
    evlist_deinit(&list);
}

TEST(mistakes_are_named)
{
    static const char *const cases[][2] = {
        {"cylces", "'cycles'?"},          {"mem-laods", "'mem-loads'?"},
        {"cpu/umsk=1/", "'umask'?"},      {"cpu/event=0x100/", "8 bits"},
        {"cpu/event=x/", "not a number"}, {"cpu/event=1", "do not end"},
        {"gpu/event=1/", "no PMU"},       {"{cycles,cs", "does not end"},
        {"cycles:x", "bad modifiers"},    {"cycles:pppp", "bad modifiers"},
        {"mem:here", "bad breakpoint"},   {"cs/umask=1/", "cannot take"},
        {"{}", "unknown event"},          {"}", "unknown event"},
    };
    use_machine(INTEL_SERVER);
    array_each (row, cases) {
        struct evlist list = {0};
        assert_fails(evlist_parse(&list, (*row)[0]), (*row)[1]);
        evlist_deinit(&list);
    }
}

static int precise_to_one(const struct perf_event_attr *attr, UNUSED size_t count, UNUSED i32 cpu)
{
    return attr->precise_ip > 1 ? EOPNOTSUPP : !attr->exclude_kernel ? EACCES : 0;
}

TEST(precision_and_privilege_step_down)
{
    use_machine(INTEL_SERVER);
    struct evlist list = parsed("cpu/mem-loads/ppp");
    AUTO_BUFFER said = {0};
    struct permits permits = {.paranoid = 2, .max_sample_rate = 1000};
    sampling_configure(&(struct sampling){0}, 0, list.events.items);
    assert_succeeds(
        negotiate_sampling(&(struct negotiator){&permits, &(struct diag){collect_line, NULL, &said},
                                                precise_to_one, false},
                           &list));
    assert_holds(buffer_as_text(&said), "user space only");
    assert_holds(buffer_as_text(&said), "1000 Hz, not 4000");
    assert_events(list, "cpu/mem-loads/pu 4:1cd,3");
}

TEST(branch_records_ask_for_what_perf_does)
{
    struct event event = {0};
    sampling_configure(&(struct sampling){.stacks = STACKS_LBR}, 0, &event);
    assert_int_equal(event.attr.branch_sample_type, 0xc801 /* recorded */);
    assert_true(event.attr.sample_type & PERF_SAMPLE_BRANCH_STACK);
}

__attribute__((constructor)) static void pretend_to_be_skylake(void)
{
    setenv("LIBPFM_FORCE_PMU", "skx", 1);
}

RUN_TESTS(CASE(every_kind_of_name), CASE(an_uncore_alias_opens_on_each_box_with_its_scale),
          CASE(hybrid_opens_both_pmus), CASE(top_down_is_a_group_led_by_slots), CASE(vendor_names),
          CASE(breakpoints), CASE(loads_and_stores), CASE(mistakes_are_named),
          CASE(precision_and_privilege_step_down), CASE(branch_records_ask_for_what_perf_does))

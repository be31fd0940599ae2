/*
 * Joining native and interpreted frames, and folding them again. A stack is a string, from the
 * root: digits are interpreted frames, L is the loop, o its binary's other code, b a builtin there
 * and B its label, t a trampoline, f and g other binaries' code, and ? the unpaired mark.
 */
#include <ctype.h>

#include "pipeline/interpreted/splice.h"
#include "profile/folding.h"
#include "unit.h"

struct reader_of_thread {
    place_records records;
    struct recent_places recent;
};

static struct walked_frame frame_of(char letter)
{
    return (struct walked_frame){.address = (u64)letter * INTERPRETED_LINES};
}

/* A bar comes before each group but the first. */
static script_frames scripts_of(const char *text)
{
    script_frames frames = {0};
    for (size_t i = strlen(text); i--;)
        if (text[i] != '|')
            vec_push(&frames, (struct script_frame){.frame = frame_of(text[i]),
                                                    .is_entry = !i || text[i - 1] == '|'});
    return frames;
}

static enum native_role role_of(char letter)
{
    return letter == 'L'   ? NATIVE_LOOP
           : letter == 'o' ? NATIVE_OWN
           : letter == 'b' ? NATIVE_BUILTIN
           : letter == 't' ? NATIVE_TRAMPOLINE
                           : NATIVE_FOREIGN;
}

/* A native stack that starts with a dot is cut. With `late`, the scripts are its last reading. */
static void check(const char *native, const char *script, const struct reader_of_thread *late,
                  const char *expected)
{
    native_frames natives = {0};
    script_frames scripts = scripts_of(script);
    walked_frame_vec frames = {0};
    AUTO_BUFFER found = {0};
    for (size_t i = strlen(native); i-- && native[i] != '.';)
        vec_push(&natives, (struct native_frame){frame_of(native[i]), frame_of('B'),
                                                 role_of(native[i]), false});
    splice_frames(&(struct splice_input){&natives, &scripts, *native != '.', false,
                                         late ? &late->recent : NULL, late ? &late->records : NULL,
                                         frame_of('?')},
                  &frames);
    for (size_t i = frames.count; i--;)
        buffer_u8(&found, (u8)(frames.items[i].address / INTERPRETED_LINES));
    assert_string_equal(buffer_as_text(&found), expected);
    vec_deinit(&natives);
    vec_deinit(&scripts);
    vec_deinit(&frames);
}

static void note(struct reader_of_thread *reader, const char *script, int times)
{
    script_frames scripts = scripts_of(script);
    while (times--)
        steadiness_note(&reader->records, &reader->recent, &scripts);
    vec_deinit(&scripts);
}

static void reader_deinit(struct reader_of_thread *reader)
{
    table_deinit(&reader->records);
    recent_places_deinit(&reader->recent);
}

TEST(each_group_goes_above_its_loop)
{
    check("foL", "12", NULL, "fo12L");
    check("oLobLof", "12|3", NULL, "o12LoBb3Lof");
    check("oLfoLg", "1|23", NULL, "o1Lfo23Lg");
    check("otLotL", "1|2", NULL, "o1Lo2L");
}

TEST(a_loop_that_has_just_been_entered_has_no_frames)
{
    check("oLfL", "12", NULL, "o12LfL");
}

TEST(stacks_that_do_not_reach_one_root_are_joined_at_the_leaf)
{
    check(".LfLg", "1|2|3|4", NULL, "123Lf4Lg");
    check("oLfLfL", "1", NULL, "oLfLf1L"); /* a greenlet */
    check("foLg", "1|2", NULL, "fo12Lg");  /* a fiber */
}

TEST(a_later_reading_gets_only_native_frames_that_are_known_to_belong)
{
    struct reader_of_thread reader = {0};
    note(&reader, "12", 3);
    check("oLoo", "12", &reader, "o12Loo");
    check("obL", "12", &reader, "ob12L");
    check("oLof", "12", &reader, "o12L?of");
    note(&reader, "12", 20);
    check("oLof", "12", &reader, "o12Lof");
    note(&reader, "13", 20);
    note(&reader, "12", 1);
    check("oLof", "12", &reader, "o12L?of");
    note(&reader, "12", 1);
    check("oLof", "12", &reader, "o12Lof");
    reader_deinit(&reader);
}

TEST(callers_that_change_between_readings_are_never_paired)
{
    static const u64 percents[] = {50, 90, 97};
    array_each (percent, percents) {
        struct reader_of_thread reader = {0};
        u64 seed = *percent, paired = 0;
        for (int i = 0; i < 20000; i++) {
            note(&reader, random_below(&seed, 100) < *percent ? "12" : "13", 1);
            paired += i >= 2000 && steadiness_of_stack(&reader.records, &reader.recent);
        }
        assert_int_equal(paired, 0);
        reader_deinit(&reader);
    }
}

/* Of readings that all find the same, while this share of glances does not. */
static u64 paired_in_step(u64 percent_elsewhere, u64 *glances)
{
    struct reader_of_thread reader = {0};
    u64 seed = 1, paired = 0;
    for (int i = 0; i < 20000; i++) {
        note(&reader, "12", 1);
        paired += steadiness_of_stack(&reader.records, &reader.recent);
        if (!steadiness_wants_glance(&reader.records, &reader.recent))
            continue;
        script_frames seen = scripts_of(random_below(&seed, 100) < percent_elsewhere ? "13" : "12");
        steadiness_note_glance(&reader.recent, &seen);
        vec_deinit(&seen);
        ++*glances;
    }
    reader_deinit(&reader);
    return paired;
}

TEST(a_loop_in_step_with_the_samples_does_not_pass_for_standing_still)
{
    u64 glances = 0;
    assert_in_range(paired_in_step(0, &glances), 19980, 20000);
    assert_in_range(glances, 2000, 3000);
    assert_in_range(paired_in_step(50, &glances), 0, 20);
}

TEST(all_that_was_read_later_is_kept)
{
    struct reader_of_thread reader = {0};
    note(&reader, "1|2", 1);
    check("oL", "1|2", &reader, "o12L");
    check("oLbLf", "1|2", &reader, "o1L2?BbLf");
    for (int i = 0; i < 20; i++) {
        note(&reader, "1", 1);
        note(&reader, "1|2", 1);
    }
    check("oLbLf", "1|2", &reader, "o1LBb2L?f");
    check("oLob", "1|2", &reader, "o1LoB2b");
    check("oLf", "1|2", &reader, "o1L2?f");
    note(&reader, "1", 1);
    check("oLbLf", "1", &reader, "o1LBb?Lf");
    reader_deinit(&reader);
}

static u64 add_frame_of(struct machine *machine, char letter, const char *interpreter)
{
    bool is_own = strchr("Lob", letter);
    if (isdigit(letter) || strchr("B?", letter)) {
        u64 number = letter == '?' ? MARK_UNPAIRED : INTERPRETED_MARKS + (u64)letter;
        struct interpreted_function function = {
            interpreted_address(LANGUAGE_PYTHON, number), "f", isdigit(letter) ? "/a.py" : "", 1,
            isdigit(letter) ? INTERPRETED_SCRIPT : INTERPRETED_BUILTIN};
        machine_add_function(machine, &function);
        return function.address;
    }
    struct record record = {.type = PERF_RECORD_MMAP2,
                            .misc = PERF_RECORD_MISC_USER,
                            .mmap = {frame_of(letter).address, KIB, .protection = 5,
                                     .path = is_own ? interpreter : "/libz.so"}};
    machine_apply(machine, &record)->language = is_own ? LANGUAGE_PYTHON : LANGUAGE_NONE;
    return record.mmap.start;
}

static void check_fold(const char *stack, const char *interpreter, bool shows_native,
                       const char *expected)
{
    struct machine machine = {0};
    struct folder folder = {.shows_native = shows_native};
    u64_vec chain = {0};
    AUTO_BUFFER found = {0};
    vec_push(&chain, PERF_CONTEXT_USER);
    for (size_t i = strlen(stack); i--;)
        vec_push(&chain, add_frame_of(&machine, stack[i], interpreter));
    struct record record = {
        .type = PERF_RECORD_SAMPLE,
        .misc = PERF_RECORD_MISC_USER,
        .sample = {.ip = chain.items[1], .callchain = words_of(&chain), .walk_end = WALK_WHOLE}};
    folder_apply(&folder, &machine, machine_thread(&machine, 0, 0), &record);
    for (size_t i = record.sample.callchain.count; --i;)
        buffer_u8(&found, (u8)(words_at(record.sample.callchain, i) / INTERPRETED_LINES));
    assert_string_equal(buffer_as_text(&found), expected);
    assert_int_equal(record.sample.ip, words_at(record.sample.callchain, 1));
    vec_deinit(&chain);
    folder_deinit(&folder);
    machine_deinit(&machine);
}

TEST(the_interpreters_own_frames_fold_into_the_frame_above)
{
    check_fold("fo12Loo", "/python3", false, "f12");
    check_fold("o1LBbo2Lofg", "/libpython3.so", false, "1B2fg");
    check_fold("o1LBbo", "/python3", false, "1B");
    check_fold("foof", "/python3", false, "foof");
    check_fold("o1LBbo", "/python3", true, "o1LBbo");
}

TEST(a_program_that_embeds_it_keeps_its_own_functions)
{
    check_fold("o1LoBbo", "/editor", false, "o1Bbo");
}

TEST(frames_that_may_not_belong_together_are_never_shown_together)
{
    check_fold("o12L?of", "/python3", false, "12");
    check_fold("o12L?of", "/python3", true, "oLof");
}

RUN_TESTS(CASE(each_group_goes_above_its_loop),
          CASE(a_loop_that_has_just_been_entered_has_no_frames),
          CASE(stacks_that_do_not_reach_one_root_are_joined_at_the_leaf),
          CASE(a_later_reading_gets_only_native_frames_that_are_known_to_belong),
          CASE(callers_that_change_between_readings_are_never_paired),
          CASE(a_loop_in_step_with_the_samples_does_not_pass_for_standing_still),
          CASE(all_that_was_read_later_is_kept),
          CASE(the_interpreters_own_frames_fold_into_the_frame_above),
          CASE(a_program_that_embeds_it_keeps_its_own_functions),
          CASE(frames_that_may_not_belong_together_are_never_shown_together))

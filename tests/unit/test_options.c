#include "base/text.h"
#include "cli/commands.h"
#include "unit.h"

/* As in ferv 0.1, with a letter before its colon. */
static const struct {
    const char *command, *options;
} released[] = {
    {"run", "p:pid t:tid process u:uid tree a:all-cpus C:cpu G:cgroup e:event F:freq c:count "
            "m:mmap-pages sampler unwind v:verbose o:output z:compression-level D:delay duration "
            "no-cmdline no-source html native"},
    {"stat",
     "p:pid t:tid process u:uid tree a:all-cpus C:cpu G:cgroup e:event d:detailed r:repeat "
     "compare I:interval-print interval-count A:no-aggr per-thread hybrid-merge i:no-inherit "
     "D:delay timeout sampler o:output append x:field-separator j:json-output B:big-num "
     "no-big-num"},
    {"record",
     "p:pid t:tid process u:uid tree a:all-cpus C:cpu G:cgroup e:event F:freq c:count "
     "m:mmap-pages sampler unwind v:verbose g: call-graph o:output z:compression-level D:delay "
     "duration no-cmdline no-source b:branch-any j:branch-filter off-cpu d:data W:weight "
     "switch-events latency q:quiet sample-cpu"},
    {"report",
     "i:input since f:force g:call-graph children no-children s:sort n:show-nr-samples "
     "show-total-period percent-limit percentage b:branch-stack no-branch-stack wall latency "
     "parallelism binary summary json t:field-separator v:full-names q:quiet header "
     "header-only e:event hybrid-merge no-hybrid-merge stdio tui native c:comms d:dsos "
     "S:symbols pid tid C:cpu time in slowest over critical-path inline no-inline demangle "
     "no-demangle symfs kallsyms buildid-dir source no-source source-dir prefix prefix-strip "
     "M:disassembler-style asm-raw objdump percent-type k:vmlinux"},
    {"annotate",
     "i:input since f:force s:symbol l:lines n:show-nr-samples json e:event hybrid-merge "
     "no-hybrid-merge stdio tui source no-source source-dir prefix prefix-strip "
     "M:disassembler-style asm-raw objdump percent-type k:vmlinux native c:comms d:dsos "
     "S:symbols pid tid C:cpu time in slowest over critical-path inline no-inline demangle "
     "no-demangle symfs kallsyms buildid-dir"},
    {"top",
     "p:pid t:tid process u:uid tree a:all-cpus C:cpu G:cgroup e:event F:freq c:count "
     "m:mmap-pages sampler unwind v:verbose g: call-graph d:delay wall s:sort "
     "n:show-nr-samples E:entries duration json native hybrid-merge no-hybrid-merge stdio tui "
     "source no-source source-dir prefix prefix-strip M:disassembler-style asm-raw objdump "
     "percent-type k:vmlinux"},
    {"script",
     "i:input since f:force F:fields G:hide-call-graph max-stack ns header e:event native "
     "c:comms d:dsos S:symbols pid tid C:cpu time in slowest over critical-path inline "
     "no-inline demangle no-demangle symfs kallsyms buildid-dir"},
    {"trace", "p:pid t:tid process u:uid tree a:all-cpus C:cpu G:cgroup e:event duration failure "
              "s:summary S:with-summary call-graph o:output json v:verbose"},
    {"calls", "p:pid t:tid process u:uid tree a:all-cpus C:cpu G:cgroup slowest over json e:event "
              "F:freq c:count m:mmap-pages sampler unwind v:verbose o:output z:compression-level "
              "D:delay duration no-cmdline no-source i:input since f:force native"},
    {"lock contention",
     "p:pid t:tid process u:uid tree a:all-cpus C:cpu G:cgroup duration m:mmap-pages unwind "
     "v:verbose i:input since f:force k:key E:entries json native"},
    {"lock record",
     "p:pid t:tid process u:uid tree a:all-cpus C:cpu G:cgroup m:mmap-pages unwind v:verbose "
     "o:output z:compression-level D:delay duration no-cmdline no-source"},
    {"lock report", "i:input since f:force k:key E:entries json native"},
    {"sched record",
     "p:pid t:tid process u:uid tree a:all-cpus C:cpu G:cgroup m:mmap-pages o:output "
     "z:compression-level D:delay duration no-cmdline no-source"},
    {"sched latency", "i:input since f:force json"},
    {"sched timehist", "i:input since f:force w:wakeups p:pid t:tid json"},
    {"mem record",
     "p:pid t:tid process u:uid tree a:all-cpus C:cpu G:cgroup type ldlat e:event F:freq "
     "c:count m:mmap-pages sampler unwind v:verbose g: call-graph o:output z:compression-level "
     "D:delay duration no-cmdline no-source"},
    {"mem report",
     "i:input since f:force s:sort json stdio e:event hybrid-merge no-hybrid-merge c:comms "
     "d:dsos S:symbols pid tid C:cpu time in slowest over critical-path inline no-inline "
     "demangle no-demangle symfs kallsyms buildid-dir"},
    {"heap", "o:output duration no-cmdline no-source json native"},
    {"export",
     "i:input since f:force o:output format e:event wall weight hybrid-merge no-hybrid-merge "
     "push name label credentials tenant ca-file native c:comms d:dsos S:symbols pid tid C:cpu "
     "time in slowest over critical-path inline no-inline demangle no-demangle symfs kallsyms "
     "buildid-dir source no-source source-dir prefix prefix-strip M:disassembler-style asm-raw "
     "objdump percent-type k:vmlinux"},
    {"diff", "e:event wall children no-children o:output fail-above E:entries json f:force native "
             "c:comms d:dsos S:symbols pid tid C:cpu time in slowest over critical-path inline "
             "no-inline demangle no-demangle symfs kallsyms buildid-dir"},
    {"agent",
     "p:pid t:tid process u:uid tree a:all-cpus C:cpu G:cgroup every dir keep max-dwarf "
     "no-cmdline no-source duration push name label credentials tenant ca-file native e:event "
     "F:freq c:count m:mmap-pages sampler unwind v:verbose"},
    {"list", "no-desc j:json"},
    {"doctor", "self-test sampler v:verbose json"},
    {"evlist", "i:input since f:force F:freq v:verbose json"},
    {"buildid-list", "i:input since f:force k:kernel json"},
};

static const struct command *command_named(const char *name)
{
    commands_each (command)
        if (text_equal((*command)->name, name))
            return *command;
    abort();
}

static const char *name_in(const char *word)
{
    return word + (word[1] == ':' ? 2 : 0);
}

static void check_abbreviations(const struct command *command, const string_vec *words,
                                const char *name)
{
    for (size_t length = 1; length <= strlen(name); length++) {
        AUTO_FREE char *start = xstrndup(name, length);
        size_t fits = 0;
        vec_each (word, words)
            fits += text_starts(name_in(*word), start);
        const struct option *found = options_find(command, start);
        if ((fits == 1 || !name[length]) && !(found && text_equal(found->name, name)))
            fail_msg("%s --%s is no longer --%s", command->name, start, name);
    }
}

/* The last row with a letter has it. One with no name chooses among others by the value. */
static void check_letter(const struct command *command, const char *word)
{
    const struct option *last = NULL;
    options_each (option, command)
        last = option->letter == *word ? option : last;
    if (!last || last->form & OPTION_LACKING ||
        (last->name && !text_equal(last->name, name_in(word))))
        fail_msg("%s -%c is no longer --%s", command->name, *word, name_in(word));
}

TEST(released_spellings_keep_their_meaning)
{
    array_each (each, released) {
        string_vec words = {0};
        text_split(&words, each->options, " ");
        vec_each (word, &words) {
            check_abbreviations(command_named(each->command), &words, name_in(*word));
            if ((*word)[1] == ':')
                check_letter(command_named(each->command), *word);
        }
        string_vec_deinit(&words);
    }
}

TEST(no_command_has_a_name_twice)
{
    commands_each (command)
        options_each (option, *command)
            if (option->name && options_find(*command, option->name) != option)
                fail_msg("%s has --%s twice", (*command)->name, option->name);
}

TEST(a_lacking_option_gives_a_reason_and_a_remedy)
{
    commands_each (command)
        options_each (option, *command)
            if (option->form & OPTION_LACKING && !strstr(option->help, ". "))
                fail_msg("%s: %s", (*command)->name, option->help);
}

struct settings {
    bool colour, bare;
    const char *name;
    u64 count;
};

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {'c', "colour", NULL, set_true, SETTING(colour), "", 0},
    {0, "no-frills", NULL, set_true, SETTING(bare), "", 0},
    {'n', "name", "TEXT", set_text, SETTING(name), "", 0},
    {0, "count", "N", set_count, SETTING(count), "", OPTION_RARE},
    {0, "counter", "N", set_count, SETTING(count), "", OPTION_RARE},
    ALWAYS('s', "scale", NULL, ""),
    MOOT(0, "aio", "N", "", OPTION_ATTACHED),
    LACKING('k', "kcore", NULL, "it has none. Use another."),
    {0},
};

static const struct command made_up = {"x", "", NULL, {{options, 0}}, NULL};

/* Returns the error's text, or "". */
static char *parse(const char *line, struct settings *settings)
{
    string_vec words = {0};
    text_split(&words, line, " ");
    vec_push(&words, NULL);
    *settings = (struct settings){.colour = true, .count = 7};
    struct error *error = options_parse(&made_up, words.items, settings, NULL);
    char *text = error ? xasprintf("%s|%s", error->message, error->remedy ? error->remedy : "")
                       : xstrdup("");
    error_destroy(error);
    string_vec_deinit(&words);
    return text;
}

static struct settings parsed(const char *line)
{
    struct settings settings;
    AUTO_FREE char *text = parse(line, &settings);
    assert_string_equal(text, "");
    return settings;
}

TEST(the_last_of_an_option_and_its_negation_holds)
{
    assert_false(parsed("-c --no-colour").colour);
    assert_true(parsed("--no-col -c").colour);
    assert_true(parsed("--no-frills").bare);
    assert_false(parsed("--no-frills --frills").bare);
    assert_null(parsed("-n a --no-name").name);
    assert_int_equal(parsed("--count 3 --no-count").count, 7);
    assert_int_equal(parsed("--no-count --count=3").count, 3);
    assert_true(parsed("--no-colour --co").colour);
    assert_int_equal(parsed("-s --aio --aio=2 --no-aio --no-kcore").count, 7);
}

TEST(what_would_change_the_result_is_refused)
{
    static const char *const cases[][2] = {
        {"--kc", "x lacks perf's --kc: it has none|Use another."},
        {"-ck", "x lacks perf's -k: it has none|Use another."},
        {"--no-scale", "x lacks perf's --no-scale: it always does as --scale asks|"},
        {"--no-name=a", "--no-name takes no value|"},
        {"--cou 1", "--cou is short for several options|Write --count or --counter."},
        {"--count 0 --what", "bad value '0' for --count: expected a whole number above 0|"}};
    array_each (each, cases) {
        struct settings settings;
        AUTO_FREE char *text = parse((*each)[0], &settings);
        assert_string_equal(text, (*each)[1]);
    }
}

RUN_TESTS(CASE(released_spellings_keep_their_meaning), CASE(no_command_has_a_name_twice),
          CASE(a_lacking_option_gives_a_reason_and_a_remedy),
          CASE(the_last_of_an_option_and_its_negation_holds),
          CASE(what_would_change_the_result_is_refused))

#include "cli/records/named_scripts.h"
#include "cli/recording.h"

#include <errno.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/exporting.h"
#include "cli/option_help.h"
#include "cli/records/default_input.h"
#include "cli/records/sample_walk.h"
#include "cli/text_file.h"
#include "view/script/stack_tally.h"

#define TREE_MARK "/** @flamegraph_json **/"
#define OPTIONS_MARK "/** @options_json **/"

typedef VEC(char *) word_vec;

struct settings {
    struct export_settings export;
    struct stack_style style;
    const char *output, *page_template;
    bool as_json, is_orange, omits_comm;
};

static struct error *set_format(void *field, const char *value)
{
    *(bool *)field = text_equal(value, "json");
    return *(bool *)field || text_equal(value, "html") ? NULL : option_expected("html or json");
}

static struct error *set_colours(void *field, const char *value)
{
    *(bool *)field = text_equal(value, "orange");
    return *(bool *)field || text_equal(value, "blue-green")
               ? NULL
               : option_expected("blue-green or orange");
}

#define SETTING(member) offsetof(struct settings, member)

static const struct option collapse_options[] = {
    {0, "include-pid", NULL, set_true, SETTING(style.with_pid),
     "add the process's id to the thread's name", 0},
    {0, "include-tid", NULL, set_true, SETTING(style.with_tid), "add the thread's id to it", 0},
    {0, "no-comm", NULL, set_true, SETTING(omits_comm), "leave that name out", 0},
    {0, "kernel", NULL, set_true, SETTING(style.marks_kernel),
     "end the kernel's functions with _[k]", 0},
    {0, "tidy-java", NULL, set_true, SETTING(style.tidies_java),
     "cut Java's signatures down to class and method", 0},
    {0},
};

static const struct option flame_options[] = {
    {'f', "format", "NAME", set_format, SETTING(as_json),
     "html (the default), or json for d3-flame-graph", 0},
    {'o', "output", "FILE", set_text, SETTING(output),
     "where to write (default: flamegraph.html or stacks.json); - is standard output", 0},
    {0, "template", "FILE", set_text, SETTING(page_template),
     "fill in this template of d3-flame-graph, in place of ferv's own page", 0},
    {0, "colorscheme", "NAME", set_colours, SETTING(is_orange),
     "for a template: blue-green (the default) or orange", 0},
    MOOT(0, "allow-download", NULL, "the page needs nothing from elsewhere"),
    {0},
};

static const struct option gecko_options[] = {
    {0, "save-only", "FILE", set_text, SETTING(output),
     "where to write (default: gecko_profile.json); no browser is opened in any case", 0},
    {0},
};

static void count_stacks(struct reading *reading, const struct settings *settings,
                         struct stack_tally *tally)
{
    const struct evlist *events = &reading->replay.recording.events;
    struct sample_walk walk;
    reading_inline_as_perf(reading, &settings->export.reading);
    reading->replay.modules.wants_source = reading->symbolizer.inlines;
    stack_tally_init(tally, &settings->style, &reading->profile.locations, &reading->symbolizer);
    sample_walk_init(&walk, reading, 0);
    while (sample_walk_next(&walk))
        stack_tally_add(tally, walk.thread, &events->events.items[walk.record.event].attr,
                        &walk.record, walk.location);
    sample_walk_finish(&walk, true);
}

static struct error *collapse(struct reading *reading, struct settings *settings)
{
    struct stack_tally tally;
    if (settings->omits_comm && (settings->style.with_pid || settings->style.with_tid))
        return error_remedy(error_usage("--no-comm takes neither --include-pid nor --include-tid"),
                            "They add to the name that it leaves out.");
    settings->style.root = settings->omits_comm ? ROOT_OF_NOTHING : ROOT_OF_COMM;
    count_stacks(reading, settings, &tally);
    stack_tally_print_lines(&reading->out, &tally);
    stack_tally_deinit(&tally);
    return NULL;
}

/* The tree lies in a script element, which a name must not be able to end. */
static void fill_template(buffer *page, const char *text, const buffer *tree, bool is_orange)
{
    while (*text) {
        if (text_starts(text, TREE_MARK)) {
            vec_each (byte, tree)
                buffer_put(page, *byte == '<' ? "\\u003c" : (const char *)byte,
                           *byte == '<' ? strlen("\\u003c") : 1);
            text += strlen(TREE_MARK);
        } else if (text_starts(text, OPTIONS_MARK)) {
            buffer_printf(page, "{\"colorscheme\": \"%s\", \"context\": \"\"}",
                          is_orange ? "orange" : "blue-green");
            text += strlen(OPTIONS_MARK);
        } else {
            buffer_u8(page, (u8)*text++);
        }
    }
}

static struct error *read_template(const char *path, buffer *text)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || !file_read_rest(fd, text))
        return error_remedy(error_new("cannot read %s: %s", path, strerror(errno)),
                            "Without --template, ferv writes a page of its own.");
    if (!strstr(buffer_as_text(text), TREE_MARK))
        return error_remedy(error_new("%s is no template: it lacks " TREE_MARK, path),
                            "Without --template, ferv writes a page of its own.");
    return NULL;
}

static struct error *write_tree(struct reading *reading, struct settings *settings,
                                const char *path)
{
    AUTO_BUFFER text = {0};
    AUTO_CLOSE int file = -1;
    struct stack_tally tally;
    struct out tree = {.fd = OUT_IN_MEMORY};
    if (!settings->as_json)
        TRY(read_template(settings->page_template, &text));
    if (path)
        TRY(text_file_open(path, &file));
    settings->style.root = ROOT_OF_PROCESS;
    count_stacks(reading, settings, &tally);
    reading->out.fd = path ? file : reading->out.fd;
    stack_tally_print_tree(settings->as_json ? &reading->out : &tree, &tally);
    fill_template(&reading->out.text, buffer_as_text(&text), &tree.text, settings->is_orange);
    out_flush(&reading->out);
    buffer_deinit(&tree.text);
    stack_tally_deinit(&tally);
    return NULL;
}

/* Writes `format`, or the tree if that is NULL. */
static struct error *write_file(struct reading *reading, struct settings *settings,
                                const char *format, const char *usual_path)
{
    const char *path = settings->output ? settings->output : usual_path;
    path = text_equal(path, "-") ? NULL : path;
    settings->export.format = format ? export_format_named(format) : NULL;
    TRY(format ? reading_export(reading, &settings->export, path)
               : write_tree(reading, settings, path));
    console_warn_all(&reading->console, &reading->caveats);
    if (path && !reading->out.failure) {
        reading->out.fd = STDOUT_FILENO;
        out_line(&reading->out, "dumping data to %s", path);
    }
    return NULL;
}

static struct error *write_flames(struct reading *reading, struct settings *settings)
{
    return write_file(reading, settings,
                      settings->as_json || settings->page_template ? NULL : "html",
                      settings->as_json ? "stacks.json" : "flamegraph.html");
}

static struct error *write_gecko(struct reading *reading, struct settings *settings)
{
    return write_file(reading, settings, "firefox", "gecko_profile.json");
}

static const struct named_script {
    const char *name, *purpose;
    const struct option *options;
    struct error *(*report)(struct reading *reading, struct settings *settings);
    bool needs_stacks;
} scripts[] = {
    {"flamegraph", "Write a flame graph as a web page", flame_options, write_flames, true},
    {"gecko", "Write a profile for the Firefox Profiler", gecko_options, write_gecko, true},
    {"stackcollapse", "Print each stack on one line, with its number of samples", collapse_options,
     collapse, false},
};

void named_scripts_list(struct out *out)
{
    out_line(out, "List of available trace scripts:");
    array_each (script, scripts)
        out_line(out, "  %-36s %s", script->name, script->purpose);
}

static struct error *find_script(const char *name, const struct named_script **found)
{
    array_each (script, scripts)
        if (name && text_equal(name, script->name)) {
            *found = script;
            return NULL;
        }
    return error_remedy(
        name ? error_usage("script does not take '%s'", name)
             : error_usage("script needs the name of a script"),
        "A recording is named with -i FILE. ferv runs no Perl or Python, and has flamegraph, gecko "
        "and stackcollapse built in. For system calls use 'ferv trace -s', for waits 'ferv sched' "
        "and 'ferv lock', and for a program of your own 'ferv script -F' or 'ferv data convert'.");
}

/* perf wants a -- before the options of some scripts, and not of others. */
static void keep_options(word_vec *options, char **words)
{
    for (; *words; words++)
        if (!text_equal(*words, "--"))
            vec_push(options, *words);
    vec_push(options, NULL);
}

static struct error *read_and_report(const struct named_script *script, struct settings *settings,
                                     bool as_perf)
{
    struct reading reading;
    struct replay_options *input = &settings->export.reading.input;
    input->path = input->path ? input->path : default_input(as_perf);
    struct error *error = reading_open(&reading, &settings->export.reading);
    return reading_close(&reading, error ? error : script->report(&reading, settings));
}

static struct error *report(const struct named_script *script, char **words,
                            struct reading_settings *reading, bool as_perf)
{
    AUTO_FREE char *name = xasprintf("script report %s", script->name);
    const struct command command = {name,
                                    script->purpose,
                                    NULL,
                                    {{input_options, SETTING(export.reading.input)},
                                     {event_options, SETTING(export.reading)},
                                     {native_options, SETTING(export.reading.input.shows_native)},
                                     {reading_options, SETTING(export.reading)},
                                     {script->options, 0}},
                                    NULL};
    struct settings settings = {.export = {.reading = *reading, .annotating = ANNOTATING_DEFAULTS}};
    word_vec options = {0};
    keep_options(&options, words);
    enum help_wish wish = options_ask_for_help(&command, options.items);
    struct out help = {.fd = STDOUT_FILENO};
    if (wish)
        options_print_help(&help, &command, wish);
    struct error *error =
        wish ? out_finish(&help) : options_parse(&command, options.items, &settings, NULL);
    if (!error && !wish)
        error = read_and_report(script, &settings, as_perf);
    *reading = settings.export.reading;
    annotating_deinit(&settings.export.annotating);
    vec_deinit(&options);
    return error;
}

/* `output` is NULL to leave that to the words. */
static struct error *record(const struct named_script *script, char *program, char **words,
                            char *output, int *exit_code)
{
    word_vec line = {0};
    vec_push(&line, program);
    vec_push(&line, "record");
    if (script->needs_stacks)
        vec_push(&line, "-g");
    if (output) {
        vec_push(&line, "-qo");
        vec_push(&line, output);
    }
    do
        vec_push(&line, *words);
    while (*words++);
    struct error *error = record_command.run(line.items, exit_code);
    vec_deinit(&line);
    return error;
}

static struct error *record_and_report(const struct named_script *script, char **arguments,
                                       char **words, struct reading_settings *reading,
                                       int *exit_code)
{
    AUTO_FREE char *path = NULL;
    TRY(scratch_recording_create(&path));
    struct error *error = record(script, arguments[0], words, path, exit_code);
    reading->input.path = path;
    if (!error)
        error = report(script, (char *[]){NULL}, reading, false);
    reading->input.path = NULL;
    scratch_recording_remove(path);
    return error;
}

struct error *named_script_run(char **arguments, char **operands, struct reading_settings *reading,
                               int *exit_code)
{
    bool only_reports = text_equal(*operands, "report");
    bool only_records = text_equal(*operands, "record");
    char **name = operands + (only_reports || only_records);
    const struct named_script *script = NULL;
    TRY(find_script(*name, &script));
    if (only_reports)
        return report(script, name + 1, reading, is_called_perf(arguments));
    return only_records ? record(script, arguments[0], name + 1, NULL, exit_code)
                        : record_and_report(script, arguments, name + 1, reading, exit_code);
}

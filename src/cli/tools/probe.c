#include <errno.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "capture/probes/binaries.h"
#include "capture/probes/named/registry.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/rows/probe_rows.h"
#include "view/text/probe_view.h"

#define USUAL_MOST_SITES 128

enum action {
    ACTION_ADD = BIT(0),
    ACTION_REMOVE = BIT(1),
    ACTION_LIST = BIT(2),
    ACTION_FUNCTIONS = BIT(3),
    ACTION_DEFINITION = BIT(4),
    ACTION_VARIABLES = BIT(5),
    ACTION_LINES = BIT(6),
};

struct wish {
    const char *text;
    const char *binary; /* the -x before it, or NULL */
};

struct settings {
    u32 actions;
    VEC(struct wish) wishes;
    string_vec removals;
    const char *binary, *module, *filter, *source_folder;
    struct debug_search search;
    u64 most_sites, namespace_pid;
    bool forces, is_dry, is_quiet, is_verbose, demangles, skips_inlined;
};

struct probing {
    const struct settings *settings;
    const char *tool; /* what it was called */
    struct out out, log;
    probe_events added; /* only so that they can be taken back */
};

static struct error *add_wish(struct settings *settings, enum action action, const char *text)
{
    settings->actions |= action;
    vec_push(&settings->wishes, (struct wish){text, settings->binary});
    return NULL;
}

static struct error *add_probe(void *settings, const char *value)
{
    return add_wish(settings, ACTION_ADD, value);
}

static struct error *add_definition(void *settings, const char *value)
{
    return add_wish(settings, ACTION_DEFINITION, value);
}

static struct error *add_variables(void *settings, const char *value)
{
    return add_wish(settings, ACTION_VARIABLES, value);
}

static struct error *add_lines(void *settings, const char *value)
{
    return add_wish(settings, ACTION_LINES, value);
}

static struct error *check_filter(const char *filter)
{
    bool is_valid;
    name_filter_accepts(filter, "", &is_valid);
    return is_valid ? NULL : option_expected("names with wildcards, joined by &, | and !");
}

static struct error *set_filter(void *field, const char *value)
{
    ((struct settings *)field)->filter = value;
    return check_filter(value);
}

static struct error *add_removal(void *field, const char *value)
{
    struct settings *settings = field;
    settings->actions |= ACTION_REMOVE;
    vec_push(&settings->removals, xstrdup(value));
    return check_filter(value);
}

static struct error *set_list(void *settings, const char *value)
{
    ((struct settings *)settings)->actions |= ACTION_LIST;
    return value ? set_filter(settings, value) : NULL;
}

static struct error *set_functions(void *settings, const char *value)
{
    ((struct settings *)settings)->actions |= ACTION_FUNCTIONS;
    return value ? set_filter(settings, value) : NULL;
}

#define SETTING(member) offsetof(struct settings, member)

static const struct option options[] = {
    {'x', "exec", "FILE", set_text, SETTING(binary),
     "the program or library of the probes that follow (default: the kernel)", 0},
    {'a', "add", "PROBE", add_probe, 0,
     "add [NAME=]FUNCTION[+OFFSET|%return|:LINE], FILE:LINE or %sdt_PROVIDER:NAME, with any values "
     "to fetch",
     0},
    {'d', "del", "EVENT", add_removal, 0,
     "remove the probes of this name, which may have wildcards", 0},
    {'l', "list", "EVENT", set_list, 0, "list the probes that there are", OPTION_LOOSE},
    {'F', "funcs", "FILTER", set_functions, 0, "list the functions", OPTION_LOOSE},
    {'V', "vars", "PLACE", add_variables, 0, "list the variables that can be fetched there", 0},
    {'L', "line", "PLACE", add_lines, 0,
     "print FUNCTION or FILE[:FROM[-TO|+COUNT]], and number the lines that can take a probe", 0},
    {'D', "definition", "PROBE", add_definition, 0, "only print what the kernel would be told", 0},
    {'f', "force", NULL, set_true, SETTING(forces), "where a name is taken, add a number to it", 0},
    {'n', "dry-run", NULL, set_true, SETTING(is_dry), "add and remove nothing", 0},
    {'q', "quiet", NULL, set_true, SETTING(is_quiet), "do not say what was added or removed", 0},
    {0, "filter", "FILTER", set_filter, 0,
     "for -F and -V, such as 'str* & !*_chk' (default for -F: '!_*')", 0},
    {'v', "verbose", NULL, set_true, SETTING(is_verbose), "also print what the kernel is told",
     OPTION_RARE},
    {'m', "module", "NAME", set_text, SETTING(module), "only this loaded module of the kernel",
     OPTION_RARE},
    {'s', "source", "FOLDER", set_text, SETTING(source_folder), "where -L looks for source files",
     OPTION_RARE},
    {0, "demangle", NULL, set_true, SETTING(demangles), "make the names of -F readable (default)",
     OPTION_RARE},
    {0, "no-inlines", NULL, set_true, SETTING(skips_inlined),
     "put no probe on a function's inlined copies", OPTION_RARE},
    {0, "max-probes", "N", set_count, SETTING(most_sites),
     "the most places for one probe (default: 128)", OPTION_RARE},
    {0, "symfs", "FOLDER", set_text, SETTING(search.symfs),
     "look for debug files under this folder", OPTION_RARE},
    {0, "target-ns", "PID", set_count, SETTING(namespace_pid),
     "take the path of -x as this process sees it", OPTION_RARE},
    {0},
};

/* NULL for the kernel. The caller frees. */
static char *find_binary(const struct settings *settings, const char *name)
{
    if (name && settings->namespace_pid)
        return xasprintf("/proc/%" PRIu64 "/%s/%s", settings->namespace_pid,
                         *name == '/' ? "root" : "cwd", name + (*name == '/'));
    return name ? binaries_find(name) : NULL;
}

static bool is_taken(const struct probing *state, const char *name)
{
    vec_each (event, &state->added)
        if (text_equal(event->name, name))
            return true;
    return registry_has(name);
}

static struct error *find_free_name(const struct probing *state, struct probe_event *event)
{
    AUTO_FREE char *wanted = xstrdup(event->name);
    for (unsigned number = 1; is_taken(state, event->name); number++) {
        if (!state->settings->forces)
            return error_remedy(
                error_new("the event %s already exists", wanted),
                "Remove it with -d, give this one a NAME=, or add -f to number it.");
        free(event->name);
        event->name = xasprintf("%s_%u", wanted, number);
    }
    return NULL;
}

static void print_definitions(struct out *out, const char *prefix, const struct probe_event *event)
{
    vec_each (site, &event->sites) {
        AUTO_FREE char *line = registry_spell(event, site);
        out_line(out, "%s%s", prefix, line);
    }
}

/* It moves the event to those that were added. */
static struct error *add_event(struct probing *state, const struct probe_spec *spec,
                               struct probe_event *event)
{
    TRY(find_free_name(state, event));
    if (state->settings->is_verbose)
        print_definitions(&state->out, "Writing event: ", event);
    struct error *error = state->settings->is_dry ? NULL : registry_add(event);
    if (error && spec->function && text_is_glob(spec->function) && !event->sites.items[0].path &&
        !error->remedy) { /* the kernel forbids probes in some of its functions */
        diag_warn(state->settings->search.diag, "%s", error->message);
        error_destroy(error);
        return NULL;
    }
    TRY(error);
    probe_print_added(&state->log, event, spec);
    vec_push(&state->added, *event);
    *event = (struct probe_event){0};
    return NULL;
}

static struct error *grant_probe(struct probing *state, const char *binary, const char *text)
{
    const struct settings *settings = state->settings;
    struct plan_setup setup = {binary, settings->module, &settings->search,
                               !settings->skips_inlined, settings->most_sites};
    struct probe_spec spec;
    probe_events events = {0};
    struct error *error = probe_spec_parse(&spec, text);
    error = error ? error : probe_plan(&setup, &spec, &events);
    for (size_t i = 0; i < events.count && !error; i++) {
        if (settings->actions & ACTION_DEFINITION)
            print_definitions(&state->out, "", &events.items[i]);
        else
            error = add_event(state, &spec, &events.items[i]);
    }
    probe_events_deinit(&events);
    probe_spec_deinit(&spec);
    return error;
}

static struct error *show_variables(struct probing *state, const struct probed_file *file,
                                    const struct probe_spec *spec)
{
    const struct settings *settings = state->settings;
    probe_points points = {0};
    TRY(probed_file_needs_dwarf(file, "-V"));
    struct error *error = probe_points_find(file, spec, !settings->skips_inlined, &points);
    if (!error)
        out_line(&state->out, "Available variables at %s", spec->point);
    for (size_t i = 0; i < points.count && !error; i++)
        probe_print_variables(&state->out, file, &points.items[i],
                              settings->filter ? settings->filter : "*");
    vec_deinit(&points);
    return error;
}

/* Under the folder of -s, it tries ever shorter ends of the path. */
static struct error *read_source(const char *folder, const char *path, buffer *text)
{
    AUTO_CLOSE int fd = folder ? -1 : file_open_confined(ROOT_OWN, path);
    for (const char *end = path; folder && end && fd < 0; end = strchr(end + 1, '/')) {
        AUTO_FREE char *moved = xasprintf("%s/%s", folder, end);
        fd = file_open_confined(ROOT_OWN, moved);
    }
    return fd >= 0 && file_read_rest(fd, text)
               ? NULL
               : error_remedy(error_new("cannot read %s: %s", path, strerror(errno)),
                              "Give the folder of the source with -s.");
}

/* `span` is "", "FROM", "FROM-TO" or "FROM+COUNT". */
static struct error *choose_range(const char *span, const struct probe_lines *lines,
                                  struct line_range *range)
{
    char *end;
    u64 from = strtoull(span, &end, 10), more = 0;
    if (*end && (!strchr("+-", *end) || !text_to_u64(end + 1, &more)))
        return error_usage("bad lines '%s': write FROM, FROM-TO or FROM+COUNT", span);
    *range = (struct line_range){MAX(lines->first + from, 1), lines->first ? 0 : UINT64_MAX - 1};
    vec_each (line, &lines->lines)
        range->to = MAX(range->to, *line);
    if (*end)
        range->to = *end == '+' ? range->from + more - 1 : lines->first + more;
    return NULL;
}

static struct error *show_lines(struct probing *state, const struct probed_file *file,
                                const char *text)
{
    const char *colon = strrchr(text, ':');
    bool has_span = colon && colon > text && colon[-1] != ':';
    AUTO_FREE char *name = has_span ? xstrndup(text, (size_t)(colon - text)) : xstrdup(text);
    struct probe_spec spec = {.point = name, .function = name, .file = strchr(name, '@')};
    if (spec.file)
        *spec.file++ = '\0';
    else if (strchr(name, '.'))
        spec.file = TAKE(spec.function);
    struct probe_lines lines = {0};
    struct line_range range = {0};
    AUTO_BUFFER source = {0};
    struct error *error = probe_lines_find(file, &spec, &lines);
    error = error ? error : choose_range(has_span ? colon + 1 : "", &lines, &range);
    error = error ? error : read_source(state->settings->source_folder, lines.path, &source);
    if (!error)
        probe_print_lines(&state->out, &lines, spec.function, range, buffer_as_text(&source));
    free(lines.path);
    vec_deinit(&lines.lines);
    return error;
}

static struct error *grant_view(struct probing *state, const char *binary, const char *text)
{
    if (!binary)
        return error_remedy(error_new("ferv does not read the kernel's lines and variables"),
                            "For a program's, give its file with -x.");
    struct probed_file file;
    struct probe_spec spec = {0};
    struct error *error = probed_file_open(&file, binary, &state->settings->search);
    if (!error && (state->settings->actions & ACTION_LINES))
        error = show_lines(state, &file, text);
    else if (!error && !(error = probe_spec_parse(&spec, text)))
        error = spec.marker ? error_usage("-V takes a function or a line, and no marker")
                            : show_variables(state, &file, &spec);
    probe_spec_deinit(&spec);
    probed_file_close(&file);
    return error;
}

static struct error *grant_wishes(struct probing *state)
{
    const struct settings *settings = state->settings;
    bool is_view = settings->actions & (ACTION_VARIABLES | ACTION_LINES);
    vec_each (wish, &settings->wishes) {
        /* A -x after all of them is for all. */
        AUTO_FREE char *binary = find_binary(
            settings, vec_last(&settings->wishes)->binary ? wish->binary : settings->binary);
        TRY((is_view ? grant_view : grant_probe)(state, binary, wish->text));
    }
    return NULL;
}

/* All or none. */
static struct error *add_probes(struct probing *state)
{
    struct out said = {.fd = STDERR_FILENO};
    struct error *error = grant_wishes(state);
    size_t sites = 0;
    vec_each (event, &state->added) {
        sites += event->sites.count;
        if (error && !state->settings->is_dry)
            error_destroy(registry_remove(event));
    }
    if (!error && !sites)
        return error_new("no probe was added");
    if (!error && !state->settings->is_quiet)
        out_line(&said,
                 "Added new event%s:\n%s\nYou can now use it in all perf tools, such as:\n\n"
                 "\t%s record -e %s -aR sleep 1\n",
                 sites > 1 ? "s" : "", buffer_as_text(&state->log.text), state->tool,
                 vec_last(&state->added)->name);
    return error_first(error, out_finish(&said));
}

static bool is_named(const struct probe_event *event, const char *filter)
{
    return name_filter_accepts(
               filter, strchr(filter, ':') ? event->name : strchr(event->name, ':') + 1, NULL) ||
           (!strchr(filter, '!') && name_filter_accepts(filter, event->name, NULL));
}

static struct error *remove_probes(const struct settings *settings)
{
    struct out said = {.fd = STDERR_FILENO};
    probe_events events = {0};
    struct error *error = registry_read(&events);
    bool has_match = false;
    vec_each (event, &events) {
        bool is_wanted = false;
        vec_each (filter, &settings->removals)
            is_wanted |= is_named(event, *filter);
        struct error *failure = is_wanted && !settings->is_dry ? registry_remove(event) : NULL;
        if (is_wanted && !failure && !settings->is_quiet)
            out_line(&said, "Removed event: %s", event->name);
        error = error_first(error, failure);
        has_match |= is_wanted;
    }
    probe_events_deinit(&events);
    if (!error && !has_match && !(settings->actions & ACTION_ADD))
        error = error_remedy(error_new("no probe is called '%s'", settings->removals.items[0]),
                             "'ferv probe -l' lists them.");
    return error_first(error, out_finish(&said));
}

static struct error *list_probes(struct probing *state)
{
    const char *filter = state->settings->filter;
    probe_events events = {0};
    struct error *error = registry_read(&events);
    size_t kept = 0;
    vec_each (event, &events) {
        if (!filter || is_named(event, filter))
            events.items[kept++] = *event;
        else
            probe_event_deinit(event);
    }
    events.count = kept;
    probes_print_listed(&state->out, &events, &state->settings->search);
    probe_events_deinit(&events);
    return error;
}

static struct error *list_functions(struct probing *state)
{
    const struct settings *settings = state->settings;
    AUTO_FREE char *binary = find_binary(settings, settings->binary);
    struct probed_file file = {0};
    string_vec names = {0};
    struct error *error = binary ? probed_file_open(&file, binary, &settings->search)
                                 : kernel_list_functions(settings->module, &names);
    if (binary && !error)
        probed_file_list_functions(&file, &names);
    probe_print_functions(&state->out, &names, settings->filter ? settings->filter : "!_*",
                          binary && settings->demangles);
    string_vec_deinit(&names);
    probed_file_close(&file);
    return error;
}

static struct error *act(struct probing *state)
{
    const struct settings *settings = state->settings;
    if (settings->module && (settings->binary || strchr(settings->module, '/')))
        return error_usage("-m takes the name of a loaded module, and no path or -x");
    switch (settings->actions) {
    case ACTION_REMOVE | ACTION_ADD:
        TRY(remove_probes(settings));
        return add_probes(state);
    case ACTION_ADD:
        return add_probes(state);
    case ACTION_REMOVE:
        return remove_probes(settings);
    case ACTION_LIST:
        return list_probes(state);
    case ACTION_FUNCTIONS:
        return list_functions(state);
    case ACTION_DEFINITION:
    case ACTION_VARIABLES:
    case ACTION_LINES:
        return grant_wishes(state);
    default:
        return error_remedy(
            error_usage("probe needs a probe to add, or one of -d, -l, -F, -V, -L and -D"),
            "For example: ferv probe -x ./program main");
    }
}

/* The operands are one probe, after the path of its file if that is absolute. */
static void take_operands(struct settings *settings, char **words, buffer *probe)
{
    if (words && **words == '/' && !settings->binary && (words[1] || settings->actions))
        settings->binary = *words++;
    for (; words && *words; words++)
        buffer_printf(probe, "%s%s", probe->count ? " " : "", *words);
    if (probe->count)
        error_destroy(add_probe(settings, buffer_as_text(probe)));
}

static struct error *run(char **arguments, UNUSED int *exit_code)
{
    struct console console;
    struct settings settings = {
        .search.diag = &console.diag, .most_sites = USUAL_MOST_SITES, .demangles = true};
    struct probing state = {.settings = &settings,
                            .tool = is_called_perf(arguments) ? "perf" : "ferv",
                            .out.fd = STDOUT_FILENO,
                            .log.fd = OUT_IN_MEMORY};
    AUTO_BUFFER probe = {0};
    char **operands = NULL;
    console_init(&console);
    struct error *error =
        options_parse(&probe_command, command_words(arguments), &settings, &operands);
    console.is_quiet = settings.is_quiet;
    take_operands(&settings, operands, &probe);
    error = error ? error : act(&state);
    console_deinit(&console);
    probe_events_deinit(&state.added);
    buffer_deinit(&state.log.text);
    vec_deinit(&settings.wishes);
    string_vec_deinit(&settings.removals);
    return error_first(error, out_finish(&state.out));
}

const struct command probe_command = {
    "probe",
    "Add, list and remove probes on functions, lines and markers",
    "[PROBE [VALUE...]]",
    {{options, 0}, {probe_rows, 0}},
    run,
};

#include "cli/browsing.h"

#include <unistd.h>

#include "base/text.h"

static struct error *set_text_only(void *field, UNUSED const char *value)
{
    *(enum screen_choice *)field = SCREEN_NEVER;
    return NULL;
}

static struct error *set_colour(void *field, const char *value)
{
    *(enum answer *)field = !value || text_equal(value, "always") ? YES
                            : text_equal(value, "never")          ? NO
                                                                  : UNSAID;
    return *(enum answer *)field || text_equal(value, "auto")
               ? NULL
               : option_expected("always, never or auto");
}

#define SETTING(member) offsetof(struct screen_settings, member)

const struct option screen_options[] = {
    {0, "stdio", NULL, set_text_only, SETTING(choice),
     "print text, as is done whenever the output is piped", 0},
    {0, "tui", NULL, set_nothing, 0, "open the browser, as is done on a terminal", 0},
    {0, "stdio-color", "WHEN", set_colour, SETTING(text_has_colour),
     "colour that text: always, never, or auto (the default), on a terminal",
     OPTION_RARE | OPTION_LOOSE},
    {0},
};

bool screen_is_wanted(const struct screen_settings *settings)
{
    return settings->choice != SCREEN_NEVER && isatty(STDOUT_FILENO);
}

bool text_has_colour(const struct screen_settings *settings)
{
    return answer_or(settings->text_has_colour, terminal_has_colour(STDOUT_FILENO));
}

void reading_init_annotator(struct reading *reading, const struct reading_settings *settings,
                            const struct annotating *annotating, struct annotator *annotator)
{
    annotator_init(annotator, (struct annotator_setup){.profile = &reading->profile,
                                                       .symbolizer = &reading->symbolizer,
                                                       .events = &reading->replay.recording.events,
                                                       .filter = &settings->filter,
                                                       .arch = reading->replay.arch,
                                                       .options = &annotating->annotator});
    reading->replay.modules.vmlinux = annotating->vmlinux;
}

struct error *browse(struct browser_input *input, struct console *console, string_vec *warnings,
                     bool *has_run)
{
    input->has_colour = terminal_has_colour(STDOUT_FILENO);
    input->warnings = console->held = warnings;
    struct error *error = browser_run(input, has_run);
    console->held = NULL;
    return error;
}

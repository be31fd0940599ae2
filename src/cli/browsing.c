#include "cli/browsing.h"

#include <unistd.h>

static struct error *set_text_only(void *field, UNUSED const char *value)
{
    *(enum screen_choice *)field = SCREEN_NEVER;
    return NULL;
}

const struct option screen_options[] = {
    {0, "stdio", NULL, set_text_only, 0, "print text, as is done whenever the output is piped", 0},
    {0, "tui", NULL, set_nothing, 0, "open the browser, as is done on a terminal", 0},
    {0},
};

bool screen_is_wanted(enum screen_choice choice)
{
    return choice != SCREEN_NEVER && isatty(STDOUT_FILENO);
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

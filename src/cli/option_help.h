/* A command's help, from its table of options. */
#pragma once

#include "cli/options.h"

/* "-o, --output FILE" */
void option_put_spelling(buffer *line, const struct option *option);
void options_print_help(struct out *out, const struct command *command, enum help_wish wish);

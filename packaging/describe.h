/* What is made from the option tables when ferv is built. */
#pragma once

#include "base/out.h"
#include "cli/commands.h"

/* With no command, the page of ferv itself. */
void describe_man_page(struct out *out, const struct command *command);
void describe_bash(struct out *out);
void describe_zsh(struct out *out);
void describe_fish(struct out *out);
/* "ferv-lock-record". The caller frees. */
char *page_name_of(const struct command *command);

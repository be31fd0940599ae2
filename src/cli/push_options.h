/* The options for Pyroscope, and the credentials. */
#pragma once

#include "cli/options.h"
#include "view/push/push.h"

struct push_choice {
    struct push_settings settings;
    const char *credentials_path;
    char *credentials;
};

extern const struct option push_options[]; /* for a struct push_choice */

/* Checks the choice, and reads the credentials from the file or the environment. */
struct error *push_choice_settle(struct push_choice *choice, const struct diag *diag) MUST_CHECK;
void push_choice_deinit(struct push_choice *choice);

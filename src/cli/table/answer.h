/* A flag whose default depends on the recording, or on the name that ferv is called by. */
#pragma once

#include "cli/options.h"

enum answer {
    UNSAID,
    YES,
    NO,
};

option_setter say_yes, say_no; /* enum answer */

static inline bool answer_or(enum answer answer, bool fallback)
{
    return answer == UNSAID ? fallback : answer == YES;
}

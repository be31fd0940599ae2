/* `ferv report -i gmon.out --binary PROGRAM`. */
#pragma once

#include "cli/reading.h"

struct error *report_gmon(const struct reading_settings *settings, const char *program,
                          bool as_json) MUST_CHECK;

/* stat report: prints the counts of a file that stat record has written. */
#pragma once

#include "cli/stat/stat_settings.h"

struct error *stat_report(struct stat_settings *settings) MUST_CHECK;

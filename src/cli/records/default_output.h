/* Where to write a recording when -o names no file. */
#pragma once

#include "base/util.h"

/*
 * `as_perf`, it is "-" if the next command of a pipeline reads standard output. Otherwise it is
 * perf.data, also where a harness or a log collects that output: those expect text.
 */
const char *default_output(bool as_perf);

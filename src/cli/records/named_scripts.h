/* The scripts that come with perf and make a profile into something else. They are built in here.
 */
#pragma once

#include "cli/reading.h"

/* `operands` follow the options of `script`, which have set `reading`: "report flamegraph ...". */
struct error *named_script_run(char **arguments, char **operands, struct reading_settings *reading,
                               int *exit_code) MUST_CHECK;
void named_scripts_list(struct out *out);

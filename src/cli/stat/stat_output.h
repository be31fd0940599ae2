/* Where stat's counts go, whether they are live or from a file. */
#pragma once

#include "cli/console.h"
#include "cli/stat/stat_settings.h"
#include "event/counting/topology.h"

/* It must stay where it is. */
struct stat_output {
    const struct stat_settings *settings;
    struct console console;
    struct diag diag; /* the console's, less what a script that parses perf's would not expect */
    struct count_style style;
    struct out out;
    int file;
    topology seats;
    u64 intervals;
};

void stat_output_init(struct stat_output *output, const struct stat_settings *settings);
/* Returns a failure to write. */
struct error *stat_output_close(struct stat_output *output) MUST_CHECK;

/* Call it before ferv opens anything, which might take the descriptor's number. */
struct error *stat_output_check_descriptor(const struct stat_output *output) MUST_CHECK;
/* Settles the style, and opens the file. */
struct error *stat_output_open(struct stat_output *output, const struct evlist *events) MUST_CHECK;

/* Adds one run to a table, summed and scaled as the options say. */
void stat_output_gather(const struct stat_output *output, struct count_table *table,
                        const struct evlist *events, const struct counts *counts);
void stat_output_print_interval(struct stat_output *output, const struct evlist *events,
                                const struct counts *counts, u64 elapsed);
void stat_output_print(struct stat_output *output, const struct count_table *table,
                       const char *title);

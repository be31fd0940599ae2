/* How hot a share is, and the escapes that show it in plain output. */
#pragma once

#define HOT_PERCENT 5.0
#define WARM_PERCENT 0.5

#define COLOUR_ASIDE "\033[36m"
#define COLOUR_END "\033[m"

/* "" for a share that is cold. */
static inline const char *heat_colour(double percent)
{
    return percent >= HOT_PERCENT ? "\033[31m" : percent >= WARM_PERCENT ? "\033[32m" : "";
}

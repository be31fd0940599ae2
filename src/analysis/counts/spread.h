/* The mean of repeated measurements, and how far it can be trusted. A zeroed spread has none. */
#pragma once

#include "base/util.h"

struct spread {
    u64 count;
    double mean, squares; /* the sum of squared distances from the mean */
};

void spread_add(struct spread *spread, double value);
/* The standard error of the mean, as a percentage of it. */
double spread_percent(const struct spread *spread);

/* Half the width of Welch's interval for the difference of two means. Each needs two values. */
double spread_margin(const struct spread *a, const struct spread *b, double confidence);
/* The t for which Student's distribution has `confidence` of its weight between -t and t. */
double student_quantile(double confidence, double degrees);

#include "analysis/counts/spread.h"

#include <math.h>

#define STEPS 4000

void spread_add(struct spread *spread, double value)
{
    double distance = value - spread->mean;
    spread->mean += distance / (double)++spread->count;
    spread->squares += distance * (value - spread->mean);
}

static double variance_of_mean(const struct spread *spread)
{
    double count = (double)spread->count;
    return count > 1 ? spread->squares / (count - 1) / count : 0;
}

double spread_percent(const struct spread *spread)
{
    return spread->mean ? 100 * sqrt(variance_of_mean(spread)) / fabs(spread->mean) : 0;
}

/* With t = sqrt(n) tan(a), the density is cos(a) to the n - 1, which is summed from the tail. */
double student_quantile(double confidence, double degrees)
{
    double step = M_PI_2 / STEPS, total = 0, tail = 0;
    for (int i = 0; i < STEPS; i++)
        total += pow(cos((i + 0.5) * step), degrees - 1);
    double wanted = (1 - confidence) * total;
    for (int i = STEPS; i--;) {
        double slice = pow(cos((i + 0.5) * step), degrees - 1);
        if (tail + slice >= wanted)
            return sqrt(degrees) * tan((i + 1 - (wanted - tail) / slice) * step);
        tail += slice;
    }
    return 0;
}

double spread_margin(const struct spread *a, const struct spread *b, double confidence)
{
    double x = variance_of_mean(a), y = variance_of_mean(b);
    if (x + y <= 0)
        return 0;
    double degrees =
        (x + y) * (x + y) / (x * x / (double)(a->count - 1) + y * y / (double)(b->count - 1));
    return student_quantile(confidence, MAX(degrees, 1)) * sqrt(x + y);
}

#include "picker.h"

#include <time.h>

#define CHEAP_PAUSE_NS 250000
/* Slow enough that a short burst still gets some thousands of samples. */
#define GROWTH 1.001
#define SHRINKAGE_A_PAUSE 0.002
#define MEAN_MEMORY 64
#define LARGEST_GAP 1e15

static uint64_t draw_gap(struct picker *picker)
{
    picker->seed = picker->seed * UINT64_C(6364136223846793005) + 1442695040888963407;
    double gap =
        2 * (picker->stride + 1) * picker->mean * (0.5 + (double)(picker->seed >> 11) / 0x1p53);
    return 1 + (uint64_t)(gap < LARGEST_GAP ? gap : LARGEST_GAP);
}

static void adapt(struct picker *picker, uint64_t size, double stands_for)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    uint64_t now = (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
    double pauses = (double)(now - picker->last_time) / CHEAP_PAUSE_NS, stride = picker->stride + 1;
    picker->seed += picker->last_time ? 0 : now;
    picker->last_time = now;
    stride = pauses < 1 ? stride * GROWTH : stride / (1 + SHRINKAGE_A_PAUSE * pauses);
    picker->stride = stride > 1 ? stride - 1 : 0;
    picker->mean +=
        ((double)size + 1 - picker->mean) * stands_for / (stands_for + MEAN_MEMORY * stride);
    double large = picker->stride * picker->mean;
    picker->large = (uint64_t)(large < LARGEST_GAP ? large : LARGEST_GAP);
}

double picker_take(struct picker *picker, uint64_t size)
{
    uint64_t covered = 0, cost = size + picker->surcharge;
    if (size >= picker->large) {
        adapt(picker, size, 1);
    } else {
        for (; picker->left <= 0; picker->left += (int64_t)picker->gap) {
            covered += picker->gap;
            picker->gap = draw_gap(picker);
        }
        adapt(picker, size, (double)covered / (double)cost);
    }
    /* A gap that was drawn for much larger allocations would hide the present ones for too long. */
    if (!picker->gap || (double)picker->left > 16 * (picker->stride + 1) * picker->mean) {
        picker->left = (int64_t)(picker->gap = draw_gap(picker));
        picker->surcharge = 1 + (uint64_t)picker->mean;
    }
    if (covered)
        picker->surcharge = 1 + (uint64_t)picker->mean;
    return covered ? (double)covered / (double)cost : 1;
}

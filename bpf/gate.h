/* The maps that the gates make, and share with the walker. */
#pragma once

#include "base.h"

#include "base/language.h"

MAP(sampled_event, PERCPU_ARRAY, u32, u32, 1, 0);
MAP(walkers, PROG_ARRAY, u32, u32, LANGUAGE_COUNT, 0); /* the walker, then each language's reader */
MAP(outputs, PERF_EVENT_ARRAY, u32, u32, 1, 0);

#define WRITE_OWN_SAMPLE 1 /* a program's result, which asks the kernel for that */
#define DROP_OWN_SAMPLE 0

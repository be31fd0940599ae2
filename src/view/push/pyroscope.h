/*
 * The limits of a Grafana Pyroscope whose settings are the defaults, from pkg/validation/limits.go
 * in its source. Sizes are before compression.
 */
#pragma once

#include "base/clock.h"

/* A profile that passes one of these is refused. */
#define PYROSCOPE_SAMPLES 16000
#define PYROSCOPE_BURST (2 * MIB) /* which is below its limit on a profile's size */
#define PYROSCOPE_BYTES_A_SECOND (4 * MIB)
#define PYROSCOPE_OLDEST (3600 * SECOND)
#define PYROSCOPE_LABELS 30
#define PYROSCOPE_LABEL_NAME 1024
#define PYROSCOPE_LABEL_VALUE 2048

/* Past these, it drops a stack's leaf and a string's start, and says nothing. */
#define PYROSCOPE_DEPTH 1000
#define PYROSCOPE_STRING 65535

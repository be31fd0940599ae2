/* All of an event's settings that are not zero, under perf's names and in its order. */
#pragma once

#include "base/buffer.h"
#include "event/abi.h"

/* The bits of two of them, from the lowest. */
#define SAMPLE_TYPE_NAMES                                                                          \
    "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER "          \
    "STACK_USER WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP "            \
    "DATA_PAGE_SIZE CODE_PAGE_SIZE WEIGHT_STRUCT"
#define BRANCH_TYPE_NAMES                                                                          \
    "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND CALL_STACK "        \
    "IND_JUMP CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS"

/* ", type = 1, size = 128, ...", with `equals` between each name and its value. */
void attr_put_fields(buffer *line, const struct perf_event_attr *attr, const char *equals);

/* A sample's `data_source` word, which says where a load or store found its data, in words. */
#pragma once

#include "base/buffer.h"

/* In the order that `script` prints them. */
enum data_aspect {
    DATA_OPERATION,
    DATA_LEVEL,
    DATA_SNOOP,
    DATA_TLB,
    DATA_LOCK,
    DATA_BLOCK,
    DATA_ASPECT_COUNT,
};

/* "L1 hit", or "N/A". */
void data_source_put(buffer *text, u64 source, enum data_aspect aspect);
/* "|OP LOAD|LVL L1 hit|SNP None|..." */
void data_source_put_all(buffer *text, u64 source);

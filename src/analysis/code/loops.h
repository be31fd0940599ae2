/* A loop is a jump back to code that can lead to that jump again. Not every jump back is one. */
#pragma once

#include "analysis/code/annotation.h"

/* The jumps have been linked. */
void loops_find(struct annotation *annotation);

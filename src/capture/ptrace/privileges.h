/* The kernel withholds a program's privileges while a tracer that lacks them is attached. */
#pragma once

#include "base/diag.h"

/* For a traced process that has just made its exec. */
void privileges_warn_if_withheld(i32 pid, const struct diag *diag);

/* node, and its virtual machine. */
#pragma once

#include "runtime/vm/vm.h"

extern const struct vm_kind vm_v8;

/* A library that few commands need and that would slow the start of all: it is loaded on use. */
#pragma once

#include <dlfcn.h>

#include "base/util.h"

/* It stays loaded. NULL if it is not installed. */
static inline void *library_load(const char *name)
{
    return dlopen(name, RTLD_NOW | RTLD_GLOBAL | RTLD_NODELETE);
}

/* The library's function of this name, with the type that its header gives it. */
#define LIBRARY_FUNCTION(library, name) ((__typeof__(&name))dlsym(library, #name))

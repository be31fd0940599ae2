/* The functions of scripts that an interpreter's function, a builtin or a library's has run for. */
#pragma once

#include "view/tui/view.h"

/* Opens that list, if the function has one; or else its annotation. */
void browser_open_function(struct browser *browser, u32 function);

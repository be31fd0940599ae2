/* What a probe prints a row of layouts with. See scripts/layouts/print. */
#pragma once

#include <stddef.h>
#include <stdio.h>

#define VALUE(name, value) printf(" .%s = %llu,", #name, (unsigned long long)(value))
#define OFFSET(name, type, member) VALUE(name, offsetof(type, member))

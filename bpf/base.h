/* What every program in the kernel starts with. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "base/util.h"

/* The kernel lets only a program with such a licence read a process's memory. */
#define LICENCE char licence[] SEC("license") = "Dual MIT/GPL"

/* ferv sets it before the program is loaded, so the verifier passes over code that it rules out. */
#define SETTINGS(type) const volatile type settings = {0}

#define MAP(name, kind, key_type, value_type, entries, flags)                                      \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_##kind);                                                         \
        __uint(key_size, sizeof(key_type));                                                        \
        __uint(value_size, sizeof(value_type));                                                    \
        __uint(max_entries, entries);                                                              \
        __uint(map_flags, flags);                                                                  \
    } name SEC(".maps")

/* The files in which to look for a probe's place. Each list gets real paths, and none twice. */
#pragma once

#include "capture/process/target.h"

/* A path, a program on PATH, or a library such as libc.so.6; else the name. The caller frees. */
char *binaries_find(const char *name);

/* A program and the libraries that it asks for; of a script, its interpreter. */
void binaries_of_program(const char *path, string_vec *paths);
/* What its processes have mapped, and the programs that its command names. */
void binaries_of_target(const struct target *target, string_vec *paths);
/* The originals of those in perf's cache. */
void binaries_of_cache(string_vec *paths);
/* The programs on PATH, and the libraries that the loader knows. */
void binaries_installed(string_vec *paths);

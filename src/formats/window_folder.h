/* The agent's folder: a recording for each window of time, named after its start in UTC. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/* The one that is being written. A killed agent leaves it, and the next gives it a name. */
#define OPEN_WINDOW ".open.data"

/* Appends the paths of the finished windows, the oldest first. Other files are never touched. */
void window_folder_list(const char *folder, string_vec *paths);
/* Creates it if need be. The descriptor holds a lock, which keeps other agents out. */
struct error *window_folder_open(const char *folder, int *fd) MUST_CHECK;
/* Names the open window, and sets its new path, which the caller frees. */
struct error *window_folder_add(const char *folder, u64 date, char **path) MUST_CHECK;
/* Removes the oldest until the rest fit, but never the newest. */
void window_folder_trim(const char *folder, u64 size);

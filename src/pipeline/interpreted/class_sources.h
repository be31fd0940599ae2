/* Where a Java class's source may be. The class has only its package and its file's name. */
#pragma once

#include "base/vec.h"

/* Appends paths for one such as "com/example/App.java", from what a JVM was started with. */
void class_sources_list(const char *command_line, const char *path, string_vec *places);

/*
 * Objects in Java's heap. The collector may move one at any time, so each is read by way of its
 * class, which shows whether an object is there at all. Each gives 0 or false on failure.
 */
#pragma once

#include "runtime/java/hotspot_state.h"

/* `name` is a literal. The field is a reference. */
u64 java_object_field(struct hotspot *java, u64 object, const char *name);
/* Of a field that is a `long`. */
u64 java_object_long(struct hotspot *java, u64 object, const char *name);
/* Appends it in UTF-8. */
bool java_string_read(struct hotspot *java, u64 string, buffer *text);

/* Java's methods: their names, files and lines. */
#pragma once

#include "runtime/java/hotspot_state.h"

/* NULL unless a method is there. Valid until the next call. */
const struct java_method *hotspot_find_method(struct hotspot *java, u64 address);
/* If `index` is not among its bytecodes it has no line, unless the method has only one. */
struct walked_frame java_method_frame(const struct java_method *method, u64 index);
void hotspot_forget_methods(struct hotspot *java);

/* Replace `text`, and return it; or NULL if there is no such Symbol. */
char *hotspot_read_symbol(const struct hotspot *java, u64 symbol, buffer *text);
char *hotspot_read_constant(const struct hotspot *java, u64 pool, u64 index, buffer *text);

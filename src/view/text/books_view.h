#pragma once

#include "machine/books/books.h"
#include "view/json.h"

/* The key "cpu_time", if the recording has books. */
void books_print_json(struct json *json, const struct books *books);

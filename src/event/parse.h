/* The syntax of -e: "{cycles:pp,cpu/event=0xc0/u}:S,sched:*". See docs/events.md. */
#pragma once

#include "base/error.h"
#include "event/evlist.h"

/* Appends the events, named as they were typed. */
struct error *evlist_parse(struct evlist *list, const char *text) MUST_CHECK;

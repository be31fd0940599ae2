/* The syntax of -e: "cycles:pp,L1-dcache-load-misses:u". */
#pragma once

#include "base/error.h"
#include "event/evlist.h"

/* Appends the events, named as they were typed. */
struct error *evlist_parse(struct evlist *list, const char *text) MUST_CHECK;

/* Rewrites the modifiers in the event's name to say what its attr now does. */
void event_name_set_user_only(struct event *event);
void event_name_set_precision(struct event *event);

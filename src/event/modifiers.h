/* The letters after an event's name, as in "cycles:upp". */
#pragma once

#include "base/error.h"
#include "event/evlist.h"

bool modifiers_are_valid(const char *letters);
struct error *modifiers_apply(struct event *event, const char *letters) MUST_CHECK;

/* Takes `stem`. "cycles" gets ":u", and "cpu/cycles/" gets "u". */
void event_name_set(struct event *event, char *stem, const char *letters);
/* The letters in the event's name. */
const char *event_modifiers(const struct event *event);

/* These rewrite the letters to say what the attr now does. */
void event_name_set_user_only(struct event *event);
void event_name_set_precision(struct event *event);

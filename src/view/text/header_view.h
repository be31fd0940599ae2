/* What a recording says about itself: its header, its events and its quality. */
#pragma once

#include "event/counting/topology.h"
#include "event/tally.h"
#include "formats/recording.h"
#include "view/json.h"

void header_print_text(struct out *out, const struct recording *recording);
/* `seats` is NULL to leave the topology out. */
void header_print_json(struct json *json, const struct recording *recording, const topology *seats);

/* "type: 1, config: 0x0, sample_freq: 999, sample_type: IP|TID, ..." */
void attr_put_text(buffer *line, const struct perf_event_attr *attr);

void quality_print_text(struct out *out, const struct tally *tally);
/* A part of the next, for a view that wants no more. */
void stack_shares_print_json(struct json *json, const struct tally *tally);
void quality_print_json(struct json *json, const struct tally *tally, const string_vec *caveats);

void build_id_print(struct out *out, const struct build_id_entry *entry);

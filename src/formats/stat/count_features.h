/* The sections of the header that a file of counts has besides: its mark, and the topology. */
#pragma once

#include "event/counting/topology.h"
#include "formats/recording.h"

/* The recording's host has been described. */
void count_features_add(struct recording *recording, const topology *seats);

/* Leaves `seats` empty if the file does not say. */
void count_features_read_seats(const struct recording *recording, topology *seats);

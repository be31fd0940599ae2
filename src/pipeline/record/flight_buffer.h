/*
 * Keeps the latest records of a stream in memory. Those that are pushed out still go through a
 * machine of its own, which therefore knows how things stood at the oldest that is kept:
 *
 *     stream --> | newest ... oldest | --> past machine
 *
 * Emptying it gives a description of that machine, and then the records. So a sample has its maps
 * and its thread's name, even if the process has ended since.
 *
 * Command lines are dated back, and one may even come before its exec. They wait beside the queue,
 * and go through the machine by their dates, as they go through a reader's.
 */
#pragma once

#include "pipeline/record/name_store.h"

struct dated_line {
    u64 time;
    i32 pid;
    char *text; /* NULL if unknown */
};

struct flight_buffer {
    const struct evlist *events; /* as they are written, each with one id */
    u64 size_a_cpu;
    VEC(bool) has_sampled; /* by CPU */
    u64 cpus;              /* that have */
    buffer queue;
    size_t head;                  /* of the oldest entry in that */
    u64 size;                     /* that the records would have in a file */
    u64 cut_time;                 /* of the newest sample that has been pushed out; 0 for none */
    VEC(struct dated_line) lines; /* by time */
    struct machine past;
    place_list places;
    interval_vec clipped;
};

/* It has room for so many bytes for each CPU that has had a sample. */
void flight_buffer_init(struct flight_buffer *flight, const struct evlist *events, u64 size_a_cpu);
/* A zeroed one too. */
void flight_buffer_deinit(struct flight_buffer *flight);

/* Takes what a writer takes. The store's machine is as it was at the record's time. */
void flight_buffer_add(struct flight_buffer *flight, struct name_store *names,
                       struct record *record);
/* Notes its samples in the store, and gives the sink all. Nothing may be added afterwards. */
void flight_buffer_empty(struct flight_buffer *flight, struct name_store *names,
                         const struct record_sink *sink);

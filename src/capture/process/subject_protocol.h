/*
 * What ferv and the subject of its self-test agree on. The subject is run as
 *
 *     subject PART FILE [CPU...]
 *
 * and writes what it measured of itself to FILE, as lines of a name, a thread's id and a number.
 * Times are in nanoseconds. A name is that of a function, if the figure is about one.
 */
#pragma once

/* More frames than the kernel's own walk gives, in less than the smallest copy of a stack. */
#define SUBJECT_DEPTH 150
#define SUBJECT_MOST_KINDS 4 /* of core */

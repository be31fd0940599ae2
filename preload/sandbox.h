/* Keeps a program that restricts its own system calls from being killed for the library's. */
#pragma once

/* Makes a call of seccomp or prctl. If it would forbid what the library needs, that stops first. */
long sandbox_call(long number, long a, long b, long c, long d, long e);

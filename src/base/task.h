/* A piece of work done ahead of need on another thread. A zeroed task has not started. */
#pragma once

#include <pthread.h>

#include "base/util.h"

struct task {
    pthread_t thread;
    bool is_started, is_running;
};

/* Both do nothing the second time. What `work` uses is its alone until task_finish() returns. */
void task_start(struct task *task, void *(*work)(void *), void *argument);
/* Waits for the work, or does it now if it was never started. `work` may be NULL to only wait. */
void task_finish(struct task *task, void *(*work)(void *), void *argument);

#include "base/task.h"

void task_start(struct task *task, void *(*work)(void *), void *argument)
{
    if (!task->is_started)
        task->is_started = task->is_running =
            pthread_create(&task->thread, NULL, work, argument) == 0;
}

void task_finish(struct task *task, void *(*work)(void *), void *argument)
{
    if (task->is_running)
        pthread_join(task->thread, NULL);
    else if (!task->is_started && work)
        work(argument);
    task->is_running = false;
    task->is_started = true;
}

/*
 * Ways to end that mislead a walk back from the end. In each the cause is fetch_answer.
 * `stop`: a busy thread is told to stop, and joined at once. `exit`: a worker ends the process
 * while the first thread is busy. `asleep`: the same while it is asleep.
 */
#include "cause.h"

static volatile int is_stopping;

static KEEP void fetch_answer(void)
{
    usleep(60 * MS);
    NO_TAIL_CALL();
}

static KEEP void *animate(void *unused)
{
    while (!is_stopping)
        continue;
    return unused;
}

static KEEP void *fetch_all(void *ends_process)
{
    for (int i = 0; i < 10; i++)
        ON_PATH(fetch_answer);
    if (ends_process)
        exit(finish());
    return NULL;
}

int main(int count, char **words)
{
    begin(words);
    Runner other = start_thread(is_given("stop") ? animate : fetch_all, &count);
    if (is_given("asleep"))
        sleep(600);
    (is_given("stop") ? fetch_all : animate)(NULL);
    is_stopping = 1;
    join(other);
    return finish();
}

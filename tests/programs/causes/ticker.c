/* One thread does all the work. Another wakes now and then, and holds their lock for a moment. */
#include "cause.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static KEEP void *send_heartbeat(void *unused)
{
    while (usleep(300 * MS) == 0) {
        pthread_mutex_lock(&mutex);
        COMPUTE(2 * MS);
        pthread_mutex_unlock(&mutex);
    }
    return unused;
}

static KEEP void sum_readings(void)
{
    for (int i = 0; i < 700 && !is_fixed; i++) {
        COMPUTE(MS);
        pthread_mutex_lock(&mutex);
        pthread_mutex_unlock(&mutex);
    }
}

int main(int count, char **words)
{
    begin(words);
    start_thread(send_heartbeat, &count);
    ON_PATH(sum_readings);
    return finish();
}

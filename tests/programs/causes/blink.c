/* Runs for 2 ms, which is too little to judge by. */
#include "cause.h"

static KEEP void greet(void)
{
    if (!is_fixed)
        COMPUTE(2 * MS);
}

int main(int count, char **words)
{
    (void)count;
    begin(words);
    greet();
    return finish();
}

/* The slow program of docs/walk.md: it sums a table by rows and by columns, and then rests. */
#include <stdio.h>
#include <unistd.h>

#define SIDE 2048

static int table[SIDE][SIDE];

__attribute__((noinline)) static long by_rows(void)
{
    long sum = 0;
    for (int row = 0; row < SIDE; row++)
        for (int column = 0; column < SIDE; column++)
            sum += table[row][column];
    return sum;
}

__attribute__((noinline)) static long by_columns(void)
{
    long sum = 0;
    for (int column = 0; column < SIDE; column++)
        for (int row = 0; row < SIDE; row++)
            sum += table[row][column];
    return sum;
}

int main(void)
{
    long sum = 0;
    for (int i = 0; i < SIDE * SIDE; i++)
        table[i / SIDE][i % SIDE] = i;
    for (int turn = 0; turn < 20; turn++) {
        table[turn][turn]++;
        sum += by_rows() + by_columns();
        usleep(5000);
    }
    printf("%ld\n", sum);
}

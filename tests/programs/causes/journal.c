/*
 * Appends records to a file in this folder, and waits for the disk after each. The first argument
 * is their number. How long that takes is up to the disk: on tmpfs it takes no time.
 */
#include "cause.h"

static KEEP void checksum_record(void)
{
    for (volatile int step = 0; step < 200000; step++)
        continue;
}

static KEEP void append_record(int file)
{
    static const char record[4096] = "record";
    MUST(write(file, record, sizeof record) == sizeof record);
}

static KEEP void flush_journal(int file)
{
    if (!is_fixed)
        MUST(fsync(file) == 0);
}

int main(int count, char **words)
{
    char name[] = "journal-XXXXXX";
    begin(words);
    int file = mkstemp(name);
    MUST(file >= 0);
    unlink(name);
    for (long left = argument(count, words, 1, 0); left > 0; left--) {
        ON_PATH(checksum_record);
        append_record(file);
        ON_PATH(flush_journal, file);
    }
    return finish();
}

#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/idmap.h"
#include "base/printable.h"
#include "base/strpool.h"
#include "base/text.h"
#include "unit.h"

TEST(idmap_agrees_with_an_array)
{
    static char values[300];
    void *expected[ARRAY_SIZE(values)] = {0};
    struct idmap map = {0};
    u64 seed = 1;
    for (int step = 0; step < 20000; step++) {
        u64 key = random_below(&seed, ARRAY_SIZE(values));
        expected[key] = random_below(&seed, 2) ? &values[key] : NULL;
        if (expected[key])
            idmap_set(&map, key << 20, expected[key]);
        else
            idmap_remove(&map, key << 20);
        key = random_below(&seed, ARRAY_SIZE(values));
        assert_ptr_equal(idmap_get(&map, key << 20), expected[key]);
    }
    idmap_deinit(&map);
}

TEST(equal_strings_are_one_pointer)
{
    struct strpool pool = {0};
    const char *first = strpool_add(&pool, "name 7");
    for (int i = 0; i < 5000; i++)
        assert_int_equal(strpool_printf(&pool, "name %d", i) == first, i == 7);
    assert_int_equal(pool.entries.count, 5000);
    strpool_deinit(&pool);
}

TEST(cursor_fails_past_its_end)
{
    struct cursor cursor = cursor_over("\x01\x02\x03\x04\x05", 5, true);
    assert_int_equal(cursor_u32(&cursor), 0x01020304);
    assert_false(cursor.failed);
    assert_int_equal(cursor_u16(&cursor), 0);
    assert_true(cursor.failed);
    cursor = cursor_over("abc", 3, false);
    assert_null(cursor_array(&cursor, UINT64_MAX / 2 + 1, 2));
}

TEST(numbers_are_parsed_whole_or_not_at_all)
{
    u64 number;
    assert_true(text_to_size("8M", &number));
    assert_int_equal(number, 8 * MIB);
    assert_true(text_to_duration("1.5", SECOND, &number));
    assert_int_equal(number, 1500 * MILLISECOND);
    const char *const bad[] = {"", "-1", "1x", "99999999999999999999"};
    array_each (text, bad)
        assert_false(text_to_u64(*text, &number));
}

TEST(names_stay_text)
{
    AUTO_BUFFER line = {0};
    printable_put(&line, "a\033[2J\xff\xc3\xa9");
    assert_string_equal(buffer_as_text(&line), "a\\x1b[2J\\xff\xc3\xa9");
    assert_int_equal(printable_width("\xe6\x97\xa5x"), 3);
}

static bool opens(int root, const char *path)
{
    AUTO_CLOSE int fd = file_open_confined(root, path);
    return fd >= 0;
}

TEST(a_confined_path_stays_in_its_root)
{
    char folder[] = "/tmp/ferv-unit-XXXXXX";
    assert_non_null(mkdtemp(folder));
    AUTO_CLOSE int root = open(folder, O_RDONLY | O_DIRECTORY);
    close(openat(root, "inside", O_CREAT | O_WRONLY, 0600));
    assert_int_equal(symlinkat("/inside", root, "link") | symlinkat("/etc/passwd", root, "out") |
                         mkfifoat(root, "fifo", 0600),
                     0);
    assert_true(opens(root, "/link"));
    assert_true(opens(root, "/../../inside"));
    assert_false(opens(root, "/out"));
    assert_false(opens(root, "/../../etc/passwd"));
    assert_false(opens(root, "/fifo"));
    const char *const names[] = {"inside", "link", "out", "fifo"};
    array_each (name, names)
        unlinkat(root, *name, 0);
    rmdir(folder);
}

RUN_TESTS(CASE(idmap_agrees_with_an_array), CASE(equal_strings_are_one_pointer),
          CASE(cursor_fails_past_its_end), CASE(numbers_are_parsed_whole_or_not_at_all),
          CASE(names_stay_text), CASE(a_confined_path_stays_in_its_root))

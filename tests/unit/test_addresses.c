#include "base/file.h"
#include "binary/kernel/kallsyms.h"
#include "machine/address_space.h"
#include "unit.h"

TEST(a_new_map_replaces_what_it_covers)
{
    struct module modules[4] = {0};
    struct map expected[64] = {0};
    struct address_space space = {0};
    u64 seed = 2;
    for (int step = 0; step < 2000; step++) {
        u64 start = random_below(&seed, 48), which = random_below(&seed, 5);
        struct map map = {start, start + 1 + random_below(&seed, 16), random_below(&seed, 1000),
                          which < 4 ? &modules[which] : NULL, true};
        address_space_map(&space, map);
        for (u64 address = 0; address < ARRAY_SIZE(expected); address++) {
            if (map_holds(&map, address))
                expected[address] = map;
            const struct map *found = address_space_find(&space, address);
            assert_ptr_equal(found ? found->module : NULL, expected[address].module);
            if (found)
                assert_int_equal(map_offset_of(found, address),
                                 map_offset_of(&expected[address], address));
        }
    }
    address_space_deinit(&space);
}

static const char *name_at(const struct symtab *table, u64 address, u64 time)
{
    const struct symbol *symbol = symtab_find(table, address, time);
    return symbol ? symbol->name : "none";
}

TEST(reused_addresses_are_named_by_time)
{
    struct symtab table = {0};
    vec_push(&table.symbols, (struct symbol){.start = 100, .size = 50, .name = "old", .time = 10});
    vec_push(&table.symbols, (struct symbol){.start = 120, .size = 10, .name = "new", .time = 20});
    symtab_index(&table);
    assert_string_equal(name_at(&table, 125, 5), "old");
    assert_string_equal(name_at(&table, 125, 19), "old");
    assert_string_equal(name_at(&table, 125, 20), "new");
    assert_string_equal(name_at(&table, 140, 20), "old");
    assert_string_equal(name_at(&table, 150, 20), "none");
    symtab_deinit(&table);
}

TEST(kallsyms_names_modules_and_bpf_programs)
{
    static const char text[] = "ffffffff81000000 T _stext\n"
                               "ffffffff81000100 t __alias\n"
                               "ffffffff81000100 T schedule\n"
                               "ffffffff81000200 D data\n"
                               "ffffffff81000300 T __x64_sys_getppid\n"
                               "ffffffff81000300 T __ia32_sys_getppid\n"
                               "ffffffffc0100000 t nf_hook\t[nf_tables]\n"
                               "ffffffffc0000000 t bpf_prog_1234_filter\t[bpf]\n";
    AUTO_CLOSE int fd = file_create_temporary();
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    struct kallsyms symbols = {0};
    assert_true(file_write_all(fd, text, strlen(text)));
    assert_true(kallsyms_load(&symbols, path));
    assert_string_equal(name_at(&symbols.table, 0xffffffff81000180, 0), "schedule");
    assert_string_equal(name_at(&symbols.table, 0xffffffff81000208, 0), "none");
    assert_string_equal(name_at(&symbols.table, 0xffffffff81000300, 0), "__x64_sys_getppid");
    assert_string_equal(name_at(&symbols.table, 0xffffffffc0000010, 0), "bpf_prog_1234_filter");
    assert_string_equal(name_at(&symbols.table, 0xffffffffc0080000, 0), "none");
    assert_string_equal(name_at(&symbols.table, 0xffffffffc0100010, 0), "nf_hook");
    kallsyms_deinit(&symbols);
}

RUN_TESTS(CASE(a_new_map_replaces_what_it_covers), CASE(reused_addresses_are_named_by_time),
          CASE(kallsyms_names_modules_and_bpf_programs))

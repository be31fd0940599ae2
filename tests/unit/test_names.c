/* How names are made readable, and then short. */
#include "unit.h"

#include "binary/demangle.h"
#include "binary/jit/jit.h"
#include "view/names.h"

static void assert_reads(const char *name, const char *expected)
{
    AUTO_FREE char *readable = demangle(name);
    assert_string_equal(readable ? readable : name, expected);
}

static void assert_brief(const char *name, size_t width, const char *expected)
{
    AUTO_BUFFER line = {0};
    assert_int_equal(brief_name_put(&line, name, width), strlen(expected));
    assert_string_equal(buffer_as_text(&line), expected);
}

TEST(each_language_is_demangled)
{
    assert_reads("_ZN4demo3hotEi", "demo::hot(int)");
    assert_reads("_RNvCs1234_4demo3hot", "demo::hot");
    assert_reads("_D4demo3hotFiZv", "demo.hot(int)");
    assert_reads("camlOc__$2b$21_81", "Oc.+!_81");
    assert_reads("camlStdlib__List__map_236", "Stdlib.List.map_236");
    assert_reads("camlStdlib__List.map_236", "Stdlib.List.map_236");
    assert_reads("camlOc$add_3", "Oc.add_3");
    assert_reads("camlOc$$$2b_3", "Oc.+_3");
    assert_reads("Ljava/lang/String;indexOf(I[[Ljava/util/Map;)I",
                 "java.lang.String.indexOf(int, java.util.Map[][])");
}

TEST(plain_names_that_look_mangled_are_kept)
{
    static const char *const names[] = {"caml_alloc", "camlCase", "Load",   "L",
                                        "La;b(",      "La;b(L",   "La;b([", "LazyCompile:f a;b(I)"};
    array_each (name, names)
        assert_reads(*name, *name);
}

TEST(the_signs_of_operators_are_not_brackets)
{
    assert_brief("std::operator< <char, std::char_traits<char> >(std::string const&)", 16,
                 "operator< <>()");
    assert_brief("std::operator< <char, std::char_traits<char> >(std::string const&)", 20,
                 "std::operator< <>()");
    assert_brief("std::operator<< <std::char_traits<char> >(char const*)", 20,
                 "std::operator<< <>()");
    assert_brief("std::operator><char, long>(char const*)", 20, "std::operator><>()");
    assert_brief("a::operator<=><int, long>(a<int> const&)", 20, "a::operator<=><>()");
    assert_brief("a<int, long>::operator->() const", 24, "a<>::operator->() const");
    assert_brief("a<int>::operator()(int, long, char)", 20, "a<>::operator()()");
    assert_brief("a<&b::operator>, long>::run(int)", 14, "a<>::run(int)");
    assert_brief("my_operator<int, long>(int)", 20, "my_operator<>(int)");
}

TEST(conversions_lambdas_and_expressions_keep_their_own_names)
{
    assert_brief("space::kind::operator std::vector<int>()", 26, "operator std::vector<>()");
    assert_brief("f(int)::{lambda(a::b)#1}::operator()(a::b)", 30, "{lambda()#1}::operator()()");
    assert_brief("a<(N)<(1), ((N)>(2))>::run(int)", 14, "a<>::run(int)");
    assert_brief("a<void (int)>(long, long)", 16, "a<>(long, long)");
}

TEST(rust_keeps_its_traits_whole)
{
    assert_brief("a::call<fn(u8) -> b::C<u8>>::run", 16, "a::call<>::run");
    assert_brief("<a::T<u8> as b::U>::next", 22, "<a::T<> as b::U>::next");
    assert_brief("<a::T<u8> as b::U>::next", 12, "next");
    assert_brief("a::<impl b::U for c::T>::next", 10, "next");
}

TEST(java_gives_up_its_package_first)
{
    assert_brief("java.util.regex.Pattern$BnM.optimize", 30, "regex.Pattern$BnM.optimize");
    assert_brief("java.util.regex.Pattern$BnM.optimize", 20, "Pattern$BnM.optimize");
    assert_brief("java.util.regex.Pattern.<init>", 14, "Pattern.<init>");
    assert_brief("checksum.constprop.0", 15, "checks...prop.0");
}

TEST(folded_functions_that_do_not_fit_say_that_there_are_more)
{
    assert_brief("a::one(int) | b::two(int)", 20, "a::one() | b::two()");
    assert_brief("a::one(int) | b::two(int)", 16, "a::one() | ...");
}

static void put_record(buffer *dump, u32 type, buffer *body)
{
    buffer_u32(dump, type);
    buffer_u32(dump, (u32)body->count + 16);
    buffer_u64(dump, 1);
    buffer_put(dump, body->items, body->count);
    body->count = 0;
}

/* A function of 96 bytes, with lines 1, 2 and 3 for a third each. */
static void assert_lines(u32 padding, u64 shift, const char script[static 21])
{
    const u32 header[] = {0x4a695444, 1, 40, 62, padding, 0, 0, 0, 0, 0};
    const u64 start = UINT64_C(0x7f0012340000), load[] = {0, start, start, 96, 0};
    AUTO_BUFFER dump = {0}, body = {0};
    buffer_put(&dump, header, sizeof(header));
    buffer_u64(&body, start);
    buffer_u64(&body, 3);
    for (u64 line = 1; line <= 3; line++) {
        buffer_u64(&body, start + shift + (line - 1) * 32);
        buffer_u64(&body, line);
        buffer_put(&body, script, 21);
    }
    put_record(&dump, 2, &body);
    buffer_put(&body, load, sizeof(load));
    buffer_string(&body, "JS:*hot /some/folder/main.js:1:13");
    buffer_fill(&body, 0, 96);
    put_record(&dump, 0, &body);
    struct name_table *table = name_table_create();
    source_frames frames = {0};
    assert_int_equal(jitdump_parse(table, dump.items, dump.count, &JIT_FILES_NONE), 0);
    name_table_index(table);
    for (u64 line = 1; line <= 3; line++) {
        table->provider.ops->source(&table->provider, start + line * 32 - 1, 0, &frames);
        assert_int_equal(frames.count, line);
        assert_int_equal(vec_last(&frames)->line, line);
        assert_string_equal(vec_last(&frames)->file, "/some/folder/main.js");
    }
    vec_deinit(&frames);
    name_table_destroy(table);
}

TEST(lines_of_a_jitdump_are_right_with_and_without_the_faults_of_v8)
{
    assert_lines(0, 0, "/some/folder/main.js");
    assert_lines(0, 64, "/some/folder/main.js");
    assert_lines(0xdeadbeef, 0, "/some/folder/main.js");
    assert_lines(0xdeadbeef, 64, "/some/folder/main.js");
    assert_lines(0xdeadbeef, 64, "\x19\x30\4\0\0\0\0\0garbage!n.js");
}

TEST(a_jitdump_is_read_on_after_damage)
{
    const u32 header[] = {0x4a695444, 1, 40, 62, 0, 0, 0, 0, 0, 0};
    const u64 load[] = {0, 4096, 4096, 1, 0};
    AUTO_BUFFER dump = {0}, body = {0};
    buffer_put(&dump, header, sizeof(header));
    buffer_text(&dump, "the end of some record");
    buffer_put(&body, load, sizeof(load));
    buffer_string(&body, "after");
    buffer_u8(&body, 0xc3);
    put_record(&dump, 0, &body);
    struct name_table *table = name_table_create();
    assert_int_equal(jitdump_parse(table, dump.items, dump.count, &JIT_FILES_NONE), 1);
    assert_int_equal(table->symbols.symbols.count, 1);
    assert_string_equal(table->symbols.symbols.items[0].name, "after");
    name_table_destroy(table);
}

RUN_TESTS(CASE(a_jitdump_is_read_on_after_damage),
          CASE(lines_of_a_jitdump_are_right_with_and_without_the_faults_of_v8),
          CASE(each_language_is_demangled), CASE(plain_names_that_look_mangled_are_kept),
          CASE(the_signs_of_operators_are_not_brackets),
          CASE(conversions_lambdas_and_expressions_keep_their_own_names),
          CASE(rust_keeps_its_traits_whole), CASE(java_gives_up_its_package_first),
          CASE(folded_functions_that_do_not_fit_say_that_there_are_more))

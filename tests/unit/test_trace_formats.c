/* A tracepoint's fields as text. */
#include "event/trace_formats.h"
#include "unit.h"

static const char with_string[] =
    "name: tick\nID: 7\nformat:\n"
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
    "\tfield:const char * why;\toffset:8;\tsize:8;\tsigned:0;\n\n"
    "print fmt: \"<%s>\", REC->why\n";

static const char with_buffer[] =
    "name: write\nID: 7\nformat:\n"
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
    "\tfield:__data_loc char[] data;\toffset:8;\tsize:4;\tsigned:0;\n\n"
    "print fmt: \"(%s) %d\", __print_dynamic_array(data, 1), REC->common_type\n";

static void put_tracing_data(buffer *data, const char *format, const char *strings)
{
    static const char head[] = "\x17\x08"
                               "Dtracing0.6\0\0\x08\0\x10\0\0"
                               "header_page\0\0\0\0\0\0\0\0\0header_event\0\0\0\0\0\0\0\0\0"
                               "\0\0\0\0\1\0\0\0timer\0\1\0\0\0";
    buffer_put(data, head, sizeof(head) - 1);
    buffer_u64(data, strlen(format));
    buffer_put(data, format, strlen(format));
    buffer_u32(data, 0);
    buffer_u32(data, (u32)strlen(strings));
    buffer_put(data, strings, strlen(strings));
}

TEST(the_kernels_strings_may_be_short_or_cut)
{
    static const char *const expected[] = {"<a : b>", "<S>", "<>", "<line>", "<14>", "<15>"};
    AUTO_BUFFER data = {0};
    put_tracing_data(&data, with_string,
                     "0x10 : \"a : b\"\n0x11 : \"S\"\n\n0x12 : \"\"\n0x14 : \"\n"
                     "0x13 : \"line\\n\"\n0x15 :");
    struct trace_formats *formats = trace_formats_create(&data);
    struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT, .config = 7};
    for (u64 i = 0; i < sizeof(expected) / sizeof(*expected); i++) {
        AUTO_BUFFER text = {0};
        u64 raw[] = {attr.config, 0x10 + i};
        struct sample sample = {.raw = (const u8 *)raw, .raw_size = sizeof(raw)};
        assert_true(trace_formats_print(formats, &attr, &sample, &text));
        assert_string_equal(buffer_as_text(&text), expected[i]);
    }
    trace_formats_destroy(formats);
}

TEST(a_system_calls_buffer_is_printed)
{
    AUTO_BUFFER data = {0};
    AUTO_BUFFER text = {0};
    put_tracing_data(&data, with_buffer, "");
    struct trace_formats *formats = trace_formats_create(&data);
    struct perf_event_attr attr = {.type = PERF_TYPE_TRACEPOINT, .config = 7};
    u32 raw[] = {7, 0, 2 << 16 | 12, 0x6968};
    struct sample sample = {.raw = (const u8 *)raw, .raw_size = sizeof(raw)};
    assert_true(trace_formats_print(formats, &attr, &sample, &text));
    assert_string_equal(buffer_as_text(&text), "(68 69) 7");
    trace_formats_destroy(formats);
}

RUN_TESTS(CASE(the_kernels_strings_may_be_short_or_cut), CASE(a_system_calls_buffer_is_printed))

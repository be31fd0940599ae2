#include "view/export/export.h"

#include <libdeflate.h>

#include "base/printable.h"

#define GZIP_LEVEL 6

const struct export_format export_formats[] = {
    {"folded", {".folded", ".collapsed", ".txt"}, export_folded, false, false, false},
    {"svg", {".svg"}, export_svg, false, false, false},
    {"pprof", {".pb.gz", ".pprof", ".pb"}, export_pprof, false, true, false},
    {"speedscope", {".speedscope.json", ".speedscope"}, export_speedscope, true, false, false},
    {"firefox", {".firefox.json", ".json"}, export_firefox, true, false, false},
    {"html", {".html", ".htm"}, export_page, true, false, true},
    {0},
};

void markup_put(buffer *line, const char *text)
{
    AUTO_BUFFER safe = {0};
    printable_put(&safe, text);
    for (const char *at = buffer_as_text(&safe); *at; at++) {
        if (strchr("<>&\"'", *at)) {
            buffer_printf(line, "&#%d;", *at);
        } else if (strncmp(at, "\xef\xbf", 2) == 0 &&
                   (u8)at[2] >= 0xbe) { /* XML forbids these two */
            buffer_u8(line, '?');
            at += 2;
        } else {
            buffer_u8(line, (u8)*at);
        }
    }
}

void gzip_put(buffer *packed, const buffer *bytes)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(GZIP_LEVEL);
    size_t room = libdeflate_gzip_compress_bound(compressor, bytes->count);
    vec_reserve(packed, room);
    packed->count += libdeflate_gzip_compress(compressor, bytes->items, bytes->count,
                                              packed->items + packed->count, room);
    libdeflate_free_compressor(compressor);
}

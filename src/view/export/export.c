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

static int compare_moments(const void *left, const void *right, void *selection)
{
    const struct moment *a = *(const struct moment *const *)left,
                        *b = *(const struct moment *const *)right;
    i32 first = selection_context(selection, a->entry)->key.tid,
        second = selection_context(selection, b->entry)->key.tid;
    return first != second      ? COMPARE(first, second)
           : a->time != b->time ? COMPARE(a->time, b->time)
                                : COMPARE(a, b);
}

void export_list_moments(const struct selection *selection, const u32_vec *leaves,
                         moment_list *moments)
{
    vec_each (moment, &selection->profile->moments)
        if (leaves->items[moment->entry] != NOT_SELECTED)
            vec_push(moments, moment);
    if (moments->count)
        qsort_r(moments->items, moments->count, sizeof(void *), compare_moments, (void *)selection);
}

size_t export_thread_end(const struct selection *selection, const moment_list *moments,
                         size_t first)
{
    i32 tid = selection_context(selection, moments->items[first]->entry)->key.tid;
    while (first < moments->count &&
           selection_context(selection, moments->items[first]->entry)->key.tid == tid)
        first++;
    return first;
}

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

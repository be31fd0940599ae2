/* The hash functions behind the containers. Not for anything stored. */
#pragma once

#include <string.h>

#include "base/util.h"

static inline u64 hash_mix(u64 hash, u64 word)
{
    unsigned __int128 product = (unsigned __int128)(hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return (u64)product ^ (u64)(product >> 64);
}

static inline u64 hash_bytes(const void *bytes, size_t size)
{
    const u8 *at = bytes;
    u64 hash = UINT64_C(0x243f6a8885a308d3) + size, word;
    for (; size >= sizeof(word); size -= sizeof(word), at += sizeof(word)) {
        memcpy(&word, at, sizeof(word));
        hash = hash_mix(hash, word);
    }
    word = 0;
    memcpy(&word, at, size);
    return hash_mix(hash, word);
}

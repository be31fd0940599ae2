#include "runtime/node/v8_heap.h"

#include "runtime/interpreter/read.h"

#define LONGEST_NAME 1024
#define PIECE_LENGTH (32 * KIB)
#define MOST_PARTS 256

/* In a string's type. */
enum {
    SEQUENTIAL = 0,
    CONCATENATED = 1,
    EXTERNAL = 2,
    SLICED = 3,
    FORWARDED = 5,
    FORM_MASK = 7,
    IS_ONE_BYTE = 8,
    IS_UNCACHED = 16, /* only a call would give an external one's characters */
};

u64 v8_item(const struct v8 *v8, u64 array, i32 index)
{
    bool is_inside = index >= 0 && index < v8_smi(v8_field(v8, array, V8_ARRAY_LENGTH));
    return is_inside ? v8_field(v8, array, V8_ARRAY_ITEMS + (i64)index * WORD) & ~UINT64_C(2) : 0;
}

i32 v8_type(const struct v8 *v8, u64 object)
{
    u64 map = v8_field(v8, object, 0);
    struct known_map *known = &v8->maps[map / WORD % V8_KNOWN_MAPS];
    u16 type;
    if (!v8_is_object(map))
        return -1;
    if (known->address == map)
        return known->type;
    if (!vm_read(&v8->vm, map - 1 + (u64)v8->layout->map_type, &type, sizeof(type)))
        return -1;
    if (type && type <= v8->layout->shared_type) /* the maps of V8's own objects never move */
        *known = (struct known_map){map, type};
    return type;
}

bool v8_read_bytes(const struct v8 *v8, u64 array, buffer *bytes)
{
    i32 type = v8_type(v8, array);
    u64 size = (u32)v8_smi(v8_field(v8, array, V8_ARRAY_LENGTH));
    bytes->count = 0;
    return (type == v8->layout->byte_array_type || type == v8->layout->trusted_bytes_type) &&
           vm_read_bytes(&v8->vm, array - 1 + V8_ARRAY_ITEMS, size, bytes);
}

struct string_part {
    u64 string;
    u32 from, count;
};

static bool visit_flat(const struct v8 *v8, u64 address, u32 count, u8 width,
                       struct string_sink sink)
{
    AUTO_BUFFER piece = {0};
    for (u64 done = 0; done < count; done += PIECE_LENGTH) {
        size_t length = MIN(count - done, PIECE_LENGTH);
        if (!vm_read_bytes(&v8->vm, address + done * width, length * width, &piece))
            return false;
        sink.take(sink.context, piece.items, length, width);
    }
    return true;
}

static u32 length_of(const struct v8 *v8, u64 string)
{
    return (u32)v8_number(v8, string, v8->layout->string_length, sizeof(u32));
}

/* Every form has its own fields where a sequential one has its characters. */
bool v8_visit_string(const struct v8 *v8, u64 string, u32 most, struct string_sink sink)
{
    struct string_part parts[MOST_PARTS + 1] = {{string, 0, MIN(length_of(v8, string), most)}};
    i32 own = v8->layout->string_chars;
    for (size_t count = 1, steps = 0; count; steps++) {
        struct string_part part = parts[--count];
        i32 type = v8_type(v8, part.string), form = type & FORM_MASK;
        u64 first = v8_field(v8, part.string, own), second = v8_field(v8, part.string, own + WORD);
        u8 width = type & IS_ONE_BYTE ? 1 : 2;
        if (type < 0 || type >= v8->layout->first_nonstring || steps == MOST_PARTS)
            return false;
        if (form == CONCATENATED) {
            u32 length = length_of(v8, first), skipped = MIN(part.from, length);
            u32 taken = MIN(length - skipped, part.count);
            parts[count++] = (struct string_part){second, part.from - skipped, part.count - taken};
            parts[count++] = (struct string_part){first, skipped, taken};
        } else if (form == SLICED || form == FORWARDED) {
            part.from += form == SLICED ? (u32)v8_smi(second) : 0;
            parts[count++] = (struct string_part){first, part.from, part.count};
        } else {
            u64 start = form == SEQUENTIAL ? part.string - 1 + (u64)own : second;
            if ((form != SEQUENTIAL && (form != EXTERNAL || type & IS_UNCACHED)) ||
                !visit_flat(v8, start + (u64)part.from * width, part.count, width, sink))
                return false;
        }
    }
    return true;
}

static void add_text(void *context, const u8 *characters, size_t count, u8 width)
{
    buffer *text = context;
    code_points_put(characters, count * width, width, text);
    text->count--;
}

char *v8_read_string(const struct v8 *v8, u64 string, buffer *text)
{
    text->count = 0;
    return v8_visit_string(v8, string, LONGEST_NAME, (struct string_sink){add_text, text})
               ? buffer_as_text(text)
               : NULL;
}

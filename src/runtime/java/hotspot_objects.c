#include "runtime/java/hotspot_objects.h"

#include "base/text.h"
#include "runtime/interpreter/read.h"
#include "runtime/java/hotspot_methods.h"

#define MOST_FLAGS 4096
#define MOST_FIELDS 1024
#define MOST_SUPERCLASSES 32
#define MOST_KNOWN_FIELDS 4096
#define COMPACT_KLASS_SHIFT 42
#define IS_STATIC 8
#define LENGTH_SIZE 4 /* before the items of an array, HotSpot's or Java's */

/* Of those that have a number of their own after the field's. */
enum field_flags {
    FIELD_IS_INITIALIZED = 1,
    FIELD_IS_GENERIC = 4,
    FIELD_IS_CONTENDED = 16,
};

static void read_flags(struct hotspot *java)
{
    const struct hotspot_layout *layout = &java->layout;
    struct java_objects *objects = &java->objects;
    u64 flag = hotspot_word(java, 0, layout->flags),
        count = hotspot_word(java, 0, layout->flag_count);
    for (u64 i = 0; i < MIN(count, MOST_FLAGS); i++, flag += layout->flag_size) {
        char name[32];
        vm_read_text(&java->vm, hotspot_word(java, flag, layout->flag_name), name, sizeof(name));
        bool *value = text_equal(name, "UseCompressedOops") ? &objects->has_narrow_oops
                      : text_equal(name, "UseCompressedClassPointers")
                          ? &objects->has_narrow_klasses
                      : text_equal(name, "UseCompactObjectHeaders") ? &objects->has_compact_headers
                                                                    : NULL;
        if (value)
            *value = vm_number(&java->vm, hotspot_word(java, flag, layout->flag_address), 1);
    }
    objects->oop_base = hotspot_word(java, 0, layout->oop_base);
    objects->oop_shift = hotspot_number(java, 0, layout->oop_shift, 1) % 32;
    objects->klass_base = hotspot_word(java, 0, layout->klass_base);
    objects->klass_shift = hotspot_number(java, 0, layout->klass_shift, 1) % 32;
    objects->is_known = true;
}

static u64 klass_of(struct hotspot *java, u64 object)
{
    const struct java_objects *objects = &java->objects;
    u64 head[2];
    if (!object || !vm_read(&java->vm, object, head, sizeof(head)))
        return 0;
    if (!objects->is_known)
        read_flags(java);
    if (!objects->has_narrow_klasses)
        return head[1];
    u64 narrow = objects->has_compact_headers ? head[0] >> COMPACT_KLASS_SHIFT : (u32)head[1];
    return objects->klass_base + (narrow << objects->klass_shift);
}

static bool is_called(const struct hotspot *java, u64 klass, u64 index, const char *name)
{
    AUTO_BUFFER text = {0};
    u64 pool = hotspot_word(java, klass, java->layout.klass_pool);
    const char *own = hotspot_read_constant(java, pool, index, &text);
    return own && text_equal(own, name);
}

/* Up to Java 20. */
static u32 find_in_array(const struct hotspot *java, u64 klass, const char *name)
{
    const struct hotspot_layout *layout = &java->layout;
    struct {
        u16 access, name, signature, value, low, high;
    } field;
    u64 first = hotspot_word(java, klass, layout->klass_fields) + LENGTH_SIZE;
    u64 count = hotspot_number(java, klass, layout->klass_field_count, sizeof(u16));
    for (u64 i = 0; i < MIN(count, MOST_FIELDS) &&
                    vm_read(&java->vm, first + i * sizeof(field), &field, sizeof(field));
         i++)
        if (!(field.access & IS_STATIC) && is_called(java, klass, field.name, name))
            return ((u32)field.high << 16 | field.low) >> 2;
    return 0;
}

static u32 find_in_stream(const struct hotspot *java, u64 klass, const char *name)
{
    AUTO_BUFFER bytes = {0};
    u64 stream = hotspot_word(java, klass, java->layout.klass_field_stream);
    vm_read_bytes(&java->vm, stream + LENGTH_SIZE, vm_number(&java->vm, stream, sizeof(u16)),
                  &bytes);
    struct cursor cursor = cursor_over(bytes.items, bytes.count, false);
    u32 count = hotspot_unpack(java, &cursor);
    hotspot_unpack(java, &cursor); /* of the fields that the runtime adds */
    for (u32 i = 0; i < MIN(count, MOST_FIELDS) && !cursor.failed; i++) {
        enum {
            NAME,
            SIGNATURE,
            OFFSET,
            ACCESS,
            FLAGS,
            PARTS
        };
        u32 field[PARTS];
        array_each (part, field)
            *part = hotspot_unpack(java, &cursor);
        for (u32 more =
                 field[FLAGS] & (FIELD_IS_INITIALIZED | FIELD_IS_GENERIC | FIELD_IS_CONTENDED);
             more; more &= more - 1)
            hotspot_unpack(java, &cursor);
        if (!(field[ACCESS] & IS_STATIC) && is_called(java, klass, field[NAME], name))
            return field[OFFSET];
    }
    return 0;
}

/* Only the JDK's own classes are asked, as a subclass may have a field of the same name. */
static u32 find_field(const struct hotspot *java, u64 klass, const char *name)
{
    const struct hotspot_layout *layout = &java->layout;
    AUTO_BUFFER text = {0};
    u32 offset = 0;
    for (unsigned i = 0; i < MOST_SUPERCLASSES && klass && !offset;
         i++, klass = hotspot_word(java, klass, layout->klass_super)) {
        const char *class_name =
            hotspot_read_symbol(java, hotspot_word(java, klass, layout->klass_name), &text);
        if (class_name && text_starts(class_name, "java/"))
            offset = (layout->klass_fields != ABSENT ? find_in_array : find_in_stream)(java, klass,
                                                                                       name);
    }
    return offset;
}

static u64 read_field(struct hotspot *java, u64 object, const char *name, size_t size)
{
    struct java_field wanted = {.key = {klass_of(java, object), name}};
    bool is_new;
    if (java->objects.fields.count > MOST_KNOWN_FIELDS)
        table_deinit(&java->objects.fields);
    struct java_field *field = table_add(&java->objects.fields, wanted.key, &is_new);
    if (is_new)
        field->offset = find_field(java, wanted.key.klass, name);
    return field->offset ? vm_number(&java->vm, object + field->offset, size) : 0;
}

u64 java_object_long(struct hotspot *java, u64 object, const char *name)
{
    return read_field(java, object, name, WORD);
}

u64 java_object_field(struct hotspot *java, u64 object, const char *name)
{
    const struct java_objects *objects = &java->objects;
    u64 value = read_field(java, object, name, WORD);
    if (!objects->has_narrow_oops)
        return value;
    return (u32)value ? objects->oop_base + ((u64)(u32)value << objects->oop_shift) : 0;
}

static bool has_class(struct hotspot *java, u64 object, const char *name)
{
    AUTO_BUFFER text = {0};
    u64 symbol = hotspot_word(java, klass_of(java, object), java->layout.klass_name);
    const char *own = hotspot_read_symbol(java, symbol, &text);
    return own && text_equal(own, name);
}

bool java_string_read(struct hotspot *java, u64 string, buffer *text)
{
    const struct java_objects *objects = &java->objects;
    AUTO_BUFFER bytes = {0};
    u64 array = java_object_field(java, string, "value");
    u64 length = array + WORD +
                 (objects->has_compact_headers  ? 0
                  : objects->has_narrow_klasses ? sizeof(u32)
                                                : WORD);
    u64 items = java->major >= 23 ? length + LENGTH_SIZE : ALIGN_UP(length + LENGTH_SIZE, WORD);
    u64 size = vm_number(&java->vm, length, LENGTH_SIZE);
    bool is_wide = read_field(java, string, "coder", 1);
    if (!vm_read_bytes(&java->vm, items, MIN(size, HOTSPOT_LONGEST_NAME), &bytes) ||
        !has_class(java, string, "java/lang/String") || !has_class(java, array, "[B"))
        return false;
    code_points_put(bytes.items, bytes.count, is_wide ? 2 : 1, text);
    return true;
}

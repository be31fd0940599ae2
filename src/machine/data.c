#include "machine/data.h"

#define FURTHEST_DATA (4096 * MIB)

static bool try_module(const struct map *map, u64 address, struct variable *variable)
{
    if (address - map->start > FURTHEST_DATA && map->start - address > FURTHEST_DATA)
        return false;
    module_image(map->module); /* loads its names */
    const struct name_provider *names = map->module->names;
    u64 own = names ? address - map->start + provider_address_of(names, map->offset) : UINT64_MAX;
    if (own >= OFFSET_OF_DATA ||
        !module_symbol(map->module, OFFSET_OF_DATA + own, 0, &variable->symbol))
        return false;
    variable->module = map->module;
    variable->offset = OFFSET_OF_DATA + own - variable->symbol.start;
    return true;
}

bool process_find_variable(const struct process *process, u64 address, struct variable *variable)
{
    const struct map *below = NULL, *above = NULL;
    vec_each (map, &process->space.maps) {
        if (map->executable && map->module->key.kind == MODULE_FILE && !above)
            *(map->start <= address ? &below : &above) = map;
    }
    return (below && try_module(below, address, variable)) ||
           (above && try_module(above, address, variable));
}

// SPDX-License-Identifier: MIT
#include <glib.h>
#include <hwloc.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "hardware.h"

#define CPUID_HYPERVISOR 0x40000000

static bool is_emulated(void)
{
#ifdef __x86_64__
	unsigned int leaves, name[3];

	__cpuid(CPUID_HYPERVISOR, leaves, name[0], name[1], name[2]);
	return !memcmp(name, "TCGTCGTCGTCG", sizeof(name));
#else
	return false;
#endif
}

static void describe(struct hardware *hardware, hwloc_obj_t object)
{
	const char *model = hwloc_obj_get_info_by_name(object, "CPUModel");
	const struct hwloc_cache_attr_s *cache;

	if (model)
		g_strlcpy(hardware->model, model, sizeof(hardware->model));
	if (!hwloc_obj_type_is_dcache(object->type) || hardware->level_count == HARDWARE_LEVELS)
		return;
	cache = &object->attr->cache;
	hardware->levels[hardware->level_count++] = (struct hardware_cache){
		.size = cache->size,
		.line = cache->linesize,
		/* hwloc gives -1 for fully associative. */
		.ways = cache->associativity < 0 && cache->linesize ?
				cache->size / cache->linesize :
				(uint64_t)MAX(cache->associativity, 0),
	};
}

void hardware_probe(struct hardware *hardware, int cpu)
{
	hwloc_topology_t topology;

	*hardware = (struct hardware){ .model = "unknown CPU", .emulated = is_emulated() };
	if (hwloc_topology_init(&topology))
		return;
	if (!hwloc_topology_load(topology))
		for (hwloc_obj_t object = hwloc_get_pu_obj_by_os_index(topology, cpu); object;
		     object = object->parent)
			describe(hardware, object);
	hwloc_topology_destroy(topology);
	g_strstrip(hardware->model);
}

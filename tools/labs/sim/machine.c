// SPDX-License-Identifier: MIT
#include "machine.h"

const char *machine_config_check(const struct machine_config *config)
{
	const struct geometry *first = config->levels;

	for (unsigned int i = 1; i < config->level_count; i++)
		if (first[i].line_shift < MAX(first[i - 1].line_shift, config->icache.line_shift))
			return "a level cannot have shorter lines than the one above it";
	if (config->cores > 1 && (first->write_through || first->write_around))
		return "with several cores, the first level must be write-back and write-allocate";
	if ((uint64_t)config->cores *
		    MAX(first->sets * first->ways + config->icache.sets * config->icache.ways,
			config->tlb.sets * config->tlb.ways) >
	    STORE_MAX_LINES)
		return "the cores together have over 67108864 lines or TLB entries";
	return NULL;
}

struct machine *machine_new(const struct machine_config *config, enum protocol protocol)
{
	struct machine *machine = g_new0(struct machine, 1);
	bool classify = config->classify;
	uint32_t seed = config->seed;
	struct level *below = NULL;

	machine->config = config;
	for (unsigned int i = config->level_count - 1; i > 0; i--) {
		level_init(&machine->shared[i - 1], &config->levels[i], below, classify, seed++);
		below = &machine->shared[i - 1];
	}
	for (unsigned int core = 0; core < config->cores; core++) {
		level_init(&machine->first[core], config->levels, below, classify, seed++);
		if (config->tlb.ways)
			level_init(&machine->tlbs[core], &config->tlb, NULL, classify, seed++);
	}
	if (config->frames.ways)
		level_init(&machine->frames, &config->frames, NULL, classify, seed++);
	for (unsigned int core = 0; config->icache.ways && core < config->cores; core++)
		level_init(&machine->icaches[core], &config->icache, below, classify, seed++);
	machine->coherence = (struct coherence){
		.protocol = protocol,
		.caches = machine->first,
		.cores = config->cores,
	};
	sharing_init(&machine->coherence.sharing, config->cores, config->levels->line_shift);
	return machine;
}

void machine_free(struct machine *machine)
{
	for (size_t core = 0; core < MAX_CORES; core++) {
		level_destroy(&machine->first[core]);
		level_destroy(&machine->icaches[core]);
		level_destroy(&machine->tlbs[core]);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(machine->shared); i++)
		level_destroy(&machine->shared[i]);
	level_destroy(&machine->frames);
	sharing_destroy(&machine->coherence.sharing);
	g_free(machine);
}

static void shoot_down(struct machine *machine, uint64_t page)
{
	for (unsigned int core = 0; core < machine->config->cores; core++) {
		const struct store *tlb = &machine->tlbs[core].store;
		struct place place = store_find(tlb, page);

		if (place.slot != NO_SLOT)
			store_remove(tlb, place);
	}
}

static bool uses_icache(const struct machine *machine, const struct access *access)
{
	return access->kind == ACCESS_FETCH && machine->config->icache.ways;
}

static void reference(struct machine *machine, const struct access *access, bool write)
{
	const struct machine_config *config = machine->config;
	struct eviction page = {};

	if (config->frames.ways)
		page = level_access(&machine->frames, access->address, write);
	if (config->tlb.ways) {
		if (page.state)
			shoot_down(machine, page.line);
		level_access(&machine->tlbs[access->core], access->address, false);
	}
	if (uses_icache(machine, access))
		level_access(&machine->icaches[access->core], access->address, false);
	else if (config->cores > 1)
		coherence_access(&machine->coherence, access, write);
	else
		level_access(machine->first, access->address, write);
}

static void reference_lines(struct machine *machine, struct access access, bool write)
{
	uint64_t line = geometry_line(uses_icache(machine, &access) ? &machine->config->icache :
								      machine->config->levels);

	for (;;) {
		uint64_t room = line - (access.address & (line - 1));

		reference(machine, &access, write);
		if (!machine->config->straddle || access.size <= room)
			return;
		access.address += room;
		access.size -= room;
	}
}

void machine_run(struct machine *machine, const struct access *accesses, size_t count)
{
	const struct machine_config *config = machine->config;

	if (config->cores == 1 && !config->straddle && !config->icache.ways && !config->tlb.ways &&
	    !config->frames.ways && level_is_plain(machine->first)) {
		level_run_plain(machine->first, accesses, count);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		if (accesses[i].kind != ACCESS_WRITE)
			reference_lines(machine, accesses[i], false);
		if (accesses[i].kind & ACCESS_WRITE)
			reference_lines(machine, accesses[i], true);
	}
}

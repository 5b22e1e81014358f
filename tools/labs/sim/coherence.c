// SPDX-License-Identifier: MIT
#include "coherence.h"

enum snoop {
	SNOOP_READ,
	SNOOP_INVALIDATE,
	SNOOP_UPDATE
};

const char *const protocol_names[PROTOCOLS] = { "mesi", "update" };

static void write_back(struct coherence *coherence, struct level *cache, uint32_t slot)
{
	cache->store.states[slot] &= ~LINE_DIRTY;
	coherence->traffic.writebacks++;
	level_write_back(cache, cache->store.lines[slot]);
}

static void snoop_copy(struct coherence *coherence, unsigned int core, struct place place,
		       enum snoop snoop)
{
	struct level *cache = &coherence->caches[core];
	uint8_t *state = &cache->store.states[place.slot];

	switch (snoop) {
	case SNOOP_READ:
		coherence->traffic.forwards += *state != (LINE_VALID | LINE_SHARED);
		if (*state & LINE_DIRTY && coherence->protocol == PROTOCOL_MESI)
			write_back(coherence, cache, place.slot);
		*state |= LINE_SHARED;
		break;
	case SNOOP_INVALIDATE:
		coherence->traffic.invalidations++;
		sharing_invalidated(&coherence->sharing, cache->store.lines[place.slot], core);
		store_remove(&cache->store, place);
		break;
	case SNOOP_UPDATE:
		coherence->traffic.updates++;
		*state &= ~LINE_DIRTY;
		break;
	}
}

/* Returns the states that the other copies had, combined. */
static uint8_t snoop_others(struct coherence *coherence, unsigned int self, uint64_t line,
			    enum snoop snoop)
{
	uint8_t states = 0;

	for (unsigned int core = 0; core < coherence->cores; core++) {
		const struct store *store = &coherence->caches[core].store;
		struct place place = store_find(store, line);

		if (core == self || place.slot == NO_SLOT)
			continue;
		states |= store->states[place.slot];
		snoop_copy(coherence, core, place, snoop);
	}
	return states;
}

static void fetch(struct coherence *coherence, const struct access *access, struct place *place,
		  enum snoop snoop)
{
	struct level *cache = &coherence->caches[access->core];
	uint64_t line = access->address >> cache->geometry.line_shift;
	uint8_t others = snoop_others(coherence, access->core, line, snoop);
	struct eviction old;

	coherence->traffic.misses++;
	/* A dirty copy is the only current one, so its cache supplies the line. */
	if (!(others & LINE_DIRTY))
		level_access(cache->below, access->address, false);
	old = level_fill(cache, place, line);
	if (old.state & LINE_DIRTY)
		coherence->traffic.writebacks++;
	else if (old.state)
		coherence->traffic.drops++;
	if (others && snoop == SNOOP_READ)
		cache->store.states[place->slot] |= LINE_SHARED;
}

void coherence_access(struct coherence *coherence, const struct access *access, bool write)
{
	struct level *cache = &coherence->caches[access->core];
	uint64_t line = access->address >> cache->geometry.line_shift;
	bool stale = sharing_is_stale(&coherence->sharing, line, access->core);
	struct place place = level_look_up(cache, line, stale ? LOOK_INVALIDATED : LOOK_USUAL);
	bool mesi = coherence->protocol == PROTOCOL_MESI, miss = place.slot == NO_SLOT;
	uint8_t *state;

	if (miss)
		fetch(coherence, access, &place, write && mesi ? SNOOP_INVALIDATE : SNOOP_READ);
	state = &cache->store.states[place.slot];
	if (write && *state & LINE_SHARED) {
		uint8_t others = snoop_others(coherence, access->core, line,
					      mesi ? SNOOP_INVALIDATE : SNOOP_UPDATE);

		coherence->traffic.announcements++;
		if (mesi || !others)
			*state &= ~LINE_SHARED;
	}
	if (write)
		*state |= LINE_DIRTY;
	sharing_access(&coherence->sharing, access, write, miss);
}

struct messages coherence_messages(const struct coherence *coherence, enum network network)
{
	const struct traffic *traffic = &coherence->traffic;
	struct messages messages = {
		.requests = traffic->misses + traffic->announcements,
		.data = traffic->misses + traffic->writebacks,
	};

	if (network == NETWORK_BUS) {
		messages.probes = messages.requests * (coherence->cores - 1);
		return messages;
	}
	messages.requests += traffic->drops;
	messages.probes = traffic->invalidations + traffic->updates + traffic->forwards;
	messages.acks = messages.probes + traffic->announcements;
	return messages;
}

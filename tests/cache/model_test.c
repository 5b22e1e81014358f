// SPDX-License-Identifier: MIT
/* The simulator against the plain model, on random machines and random traces. */
#include "kselftest_harness.h"
#include "labs/sim/timeline.h"
#include "model.h"
#include "soak.h"

#define LENGTH 4000

#define PICK(rand, ...)                          \
	((const unsigned int[]){                 \
		__VA_ARGS__ }[g_rand_int(rand) % \
			      ARRAY_SIZE(((const unsigned int[]){ __VA_ARGS__ }))])

static bool agree(const struct level *level, const struct model *model, unsigned int seed)
{
	if (!memcmp(&level->counts, &model->counts, sizeof(struct counts)))
		return true;
	printf("# the counts differ with seed %u\n", seed);
	return false;
}

static struct geometry random_shape(GRand *rand, unsigned int min_shift)
{
	return (struct geometry){
		.sets = PICK(rand, 1, 1, 2, 3, 8, 12),
		.ways = PICK(rand, 1, 2, 3, 12, 15, 16, 17, 40),
		.line_shift = min_shift + PICK(rand, 0, 0, 1, 3),
		.policy = PICK(rand, POLICY_LRU, POLICY_LRU, POLICY_FIFO),
	};
}

/* Some addresses come back soon, some late; a few lie at the very top. */
static void random_trace(GRand *rand, const struct machine_config *config, struct access *trace)
{
	uint64_t span = geometry_size(config->levels) * PICK(rand, 1, 2, 8);

	for (int i = 0; i < LENGTH; i++) {
		uint64_t address = g_rand_int(rand) % span;

		if (i && g_rand_boolean(rand))
			address = trace[i - 1 - g_rand_int(rand) % MIN(i, 20)].address;
		trace[i] = (struct access){
			.address = g_rand_int(rand) % 16 ? address : ~address,
			.size = 1,
			.kind = PICK(rand, ACCESS_READ, ACCESS_READ, ACCESS_WRITE, ACCESS_MODIFY),
			.core = g_rand_int(rand) % config->cores,
		};
	}
}

static struct machine *simulate(GRand *rand, const struct machine_config *config,
				enum protocol protocol, struct access *trace)
{
	struct machine *machine = machine_new(config, protocol);

	random_trace(rand, config, trace);
	machine_run(machine, trace, LENGTH / 3);
	machine_run(machine, trace + LENGTH / 3, LENGTH - LENGTH / 3);
	return machine;
}

/* Each access has two halves, its read and then its write, and may lack one. */
static bool has_half(const struct access *trace, int half)
{
	return trace[half / 2].kind & (half % 2 ? ACCESS_WRITE : ACCESS_READ);
}

TEST(levels)
{
	for (unsigned int seed = 0; seed < seeds(400); seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		struct machine_config config = { .level_count = PICK(rand, 1, 1, 2, 3),
						 .cores = 1,
						 .classify = seed % 3 == 0 };
		struct model *models[4] = {};
		struct access trace[LENGTH];
		struct machine *machine;

		for (unsigned int i = 0; i < config.level_count; i++) {
			config.levels[i] = random_shape(rand,
							i ? config.levels[i - 1].line_shift : 0);
			config.levels[i].write_through = PICK(rand, 0, 0, 1);
			config.levels[i].write_around = PICK(rand, 0, 0, 0, 1);
		}
		for (int i = config.level_count - 1; i >= 0; i--)
			models[i] = model_new(config.levels[i], models[i + 1], config.classify);
		machine = simulate(rand, &config, PROTOCOL_MESI, trace);
		for (int i = 0; i < 2 * LENGTH; i++)
			if (has_half(trace, i))
				model_access(models[0], trace[i / 2].address, i % 2);
		for (unsigned int i = 0; i < config.level_count; i++) {
			ASSERT_TRUE(agree(i ? &machine->shared[i - 1] : machine->first, models[i],
					  seed));
			model_free(models[i]);
		}
		machine_free(machine);
	}
}

/* The timeline's buckets overflow, and its moments run out, many times over. */
TEST(fully_associative)
{
	for (unsigned int seed = 0; seed < seeds(40); seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		struct machine_config config = {
			.levels = { { 1, g_rand_int_range(rand, TIMELINE_MIN_LINES, 300),
				      PICK(rand, 0, 0, 6), .write_through = seed % 5 == 0 } },
			.level_count = 1,
			.cores = 1,
		};
		struct model *model = model_new(config.levels[0], NULL, false);
		struct machine *machine = machine_new(&config, PROTOCOL_MESI);
		uint64_t scatter = (uint64_t)g_rand_int(rand) << 32 | g_rand_int(rand) | 1;
		struct access trace[LENGTH];

		/* The model would be too slow at the sizes that get one by themselves. */
		machine->first->timeline = timeline_new(config.levels[0].ways);
		for (int part = 0; part < 8; part++) {
			random_trace(rand, &config, trace);
			for (int i = 0; i < LENGTH; i++)
				trace[i].address *= scatter;
			machine_run(machine, trace, LENGTH);
			for (int i = 0; i < 2 * LENGTH; i++)
				if (has_half(trace, i))
					model_access(model, trace[i / 2].address, i % 2);
		}
		ASSERT_TRUE(agree(machine->first, model, seed));
		model_free(model);
		machine_free(machine);
	}
}

static void model_translate(struct model *tlb, struct model *frames, uint64_t address, bool write)
{
	model_access(frames, address, write);
	for (struct way *way = tlb->ways; way < tlb->ways + tlb->shape.sets * tlb->shape.ways;
	     way++)
		if (!model_find(frames, way->line << tlb->shape.line_shift))
			*way = (struct way){};
	model_access(tlb, address, false);
}

TEST(tlb_and_frames)
{
	for (unsigned int seed = 0; seed < seeds(30); seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		struct machine_config config = {
			.levels = { { 16, 4, .line_shift = 4 } },
			.level_count = 1,
			.cores = 1,
			.tlb = { PICK(rand, 1, 2), PICK(rand, 2, 16, 17), .line_shift = 6 },
			.frames = { 1, PICK(rand, 3, 20), 6,
				    .policy = PICK(rand, POLICY_LRU, POLICY_FIFO) },
		};
		struct model *tlb = model_new(config.tlb, NULL, false);
		struct model *frames = model_new(config.frames, NULL, false);
		struct access trace[LENGTH];
		struct machine *machine = simulate(rand, &config, PROTOCOL_MESI, trace);

		for (int i = 0; i < 2 * LENGTH; i++)
			if (has_half(trace, i))
				model_translate(tlb, frames, trace[i / 2].address, i % 2);
		ASSERT_TRUE(agree(&machine->tlbs[0], tlb, seed));
		ASSERT_TRUE(agree(&machine->frames, frames, seed));
		model_free(tlb);
		model_free(frames);
		machine_free(machine);
	}
}

enum event {
	BUS_READ,
	BUS_READ_EXCLUSIVE,
	BUS_UPDATE
};

/* What a cache does on seeing an event, by its state. */
static const enum state snooped[PROTOCOLS][3][5] = {
	[PROTOCOL_MESI][BUS_READ] = { INVALID, SHARED_CLEAN, SHARED_CLEAN, SHARED_CLEAN },
	[PROTOCOL_UPDATE][BUS_READ] = { INVALID, SHARED_CLEAN, SHARED_MODIFIED, SHARED_CLEAN,
					SHARED_MODIFIED },
	[PROTOCOL_UPDATE][BUS_UPDATE] = { INVALID, SHARED_CLEAN, SHARED_CLEAN, SHARED_CLEAN,
					  SHARED_CLEAN },
};

struct bus {
	enum protocol protocol;
	struct model *caches[5]; /* ends with NULL */
	uint64_t requests, copies_written;
	bool supplied; /* by another cache, in the last event */
};

/* Returns whether another cache had the line. */
static bool broadcast(struct bus *bus, const struct access *access, enum event event)
{
	bool shared = false;

	bus->requests++;
	bus->supplied = false;
	for (int core = 0; bus->caches[core]; core++) {
		struct model *cache = bus->caches[core];
		struct way *way = core == access->core ? NULL : model_find(cache, access->address);

		if (!way)
			continue;
		shared = true;
		bus->supplied |= way->state == MODIFIED || way->state == SHARED_MODIFIED;
		bus->copies_written += event != BUS_READ;
		if (way->state == MODIFIED && event == BUS_READ && bus->protocol == PROTOCOL_MESI) {
			cache->counts.writebacks++;
			model_store(cache->below, access->address);
		}
		way->state = snooped[bus->protocol][event][way->state];
		way->stamp *= way->state != INVALID;
	}
	return shared;
}

static void bus_access(struct bus *bus, const struct access *access, bool write)
{
	struct model *cache = bus->caches[access->core];
	struct way *way = model_look(cache, access->address);
	bool mesi = bus->protocol == PROTOCOL_MESI, shared;

	if (!way) {
		shared = broadcast(bus, access, write && mesi ? BUS_READ_EXCLUSIVE : BUS_READ);
		if (!bus->supplied)
			model_access(cache->below, access->address, false);
		way = model_fill(cache, access->address);
		if (shared && !(write && mesi))
			way->state = SHARED_CLEAN;
	}
	if (!write)
		return;
	shared = way->state >= SHARED_CLEAN &&
		 broadcast(bus, access, mesi ? BUS_READ_EXCLUSIVE : BUS_UPDATE);
	way->state = shared && !mesi ? SHARED_MODIFIED : MODIFIED;
}

TEST(coherence)
{
	for (unsigned int seed = 0; seed < seeds(100); seed++) {
		g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
		struct machine_config config = { { random_shape(rand, 0), random_shape(rand, 3) },
						 .level_count = 2,
						 .cores = PICK(rand, 2, 3, 4) };
		struct model *below = model_new(config.levels[1], NULL, false);
		struct bus bus = { .protocol = seed % PROTOCOLS };
		struct access trace[LENGTH];
		struct machine *machine = simulate(rand, &config, bus.protocol, trace);
		const struct traffic *traffic = &machine->coherence.traffic;

		for (unsigned int core = 0; core < config.cores; core++)
			bus.caches[core] = model_new(config.levels[0], below, false);
		for (int i = 0; i < 2 * LENGTH; i++)
			if (has_half(trace, i))
				bus_access(&bus, &trace[i / 2], i % 2);
		ASSERT_EQ(bus.requests,
			  coherence_messages(&machine->coherence, NETWORK_BUS).requests);
		ASSERT_EQ(bus.copies_written, traffic->invalidations + traffic->updates);
		ASSERT_TRUE(agree(&machine->shared[0], below, seed));
		for (unsigned int core = 0; core < config.cores; core++) {
			ASSERT_TRUE(agree(&machine->first[core], bus.caches[core], seed));
			model_free(bus.caches[core]);
		}
		model_free(below);
		machine_free(machine);
	}
}

/*
 * In a cycle of one line more than fits, the line thrown out is equally likely to be any of the
 * next `ways` to be used. So misses are (ways + 1) / 2 accesses apart on average.
 */
TEST(random_replacement_is_uniform)
{
	for (unsigned int ways = 4; ways <= 64; ways *= 4) {
		struct machine_config config = { { { 1, ways, .policy = POLICY_RANDOM } },
						 .level_count = 1,
						 .cores = 1 };
		struct machine *machine = machine_new(&config, PROTOCOL_MESI);
		const struct counts *counts = &machine->first[0].counts;
		const int length = 400000, expected = length * 2 / (ways + 1);

		for (int i = 0; i < length; i++)
			machine_run(machine, &(struct access){ i % (ways + 1), 1, ACCESS_READ, 0 },
				    1);
		EXPECT_GT(counts->misses, expected * 97 / 100);
		EXPECT_LT(counts->misses, expected * 103 / 100);
		EXPECT_EQ(counts->misses - ways, counts->evictions);
		machine_free(machine);
	}
}

TEST_HARNESS_MAIN

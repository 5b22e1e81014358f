/* SPDX-License-Identifier: MIT */
/* A cache as a textbook has it: slow, plain, and sharing no code with the simulator. */
#ifndef TESTS_CACHE_MODEL_H
#define TESTS_CACHE_MODEL_H

#include "labs/sim/machine.h"

enum state {
	INVALID,
	EXCLUSIVE,
	MODIFIED,
	SHARED_CLEAN,
	SHARED_MODIFIED
};

struct way {
	uint64_t line, stamp;
	enum state state;
};

struct model {
	struct geometry shape;
	struct way *ways;
	uint64_t clock;
	struct counts counts;
	struct model *below;
	struct model *ideal; /* with seen, only if misses are classified */
	GHashTable *seen;
};

static inline struct model *model_new(struct geometry shape, struct model *below, bool classify)
{
	struct model *model = g_new0(struct model, 1);

	*model = (struct model){ shape, g_new0(struct way, shape.sets * shape.ways),
				 .below = below };
	if (classify) {
		struct geometry full = { 1, shape.sets * shape.ways, shape.line_shift,
					 .write_around = shape.write_around };

		model->ideal = model_new(full, NULL, false);
		model->seen = g_hash_table_new(NULL, NULL);
	}
	return model;
}

static inline void model_free(struct model *model)
{
	g_clear_pointer(&model->ideal, model_free);
	g_clear_pointer(&model->seen, g_hash_table_unref);
	g_free(model->ways);
	g_free(model);
}

static inline struct way *model_set(struct model *model, uint64_t address)
{
	return model->ways +
	       (address >> model->shape.line_shift) % model->shape.sets * model->shape.ways;
}

static inline struct way *model_find(struct model *model, uint64_t address)
{
	struct way *set = model_set(model, address);

	for (struct way *way = set; way < set + model->shape.ways; way++)
		if (way->state && way->line == address >> model->shape.line_shift)
			return way;
	return NULL;
}

static inline void model_store(struct model *model, uint64_t address)
{
	struct way *way = model ? model_find(model, address) : NULL;

	if (way && !model->shape.write_through) {
		way->state = MODIFIED;
	} else if (model) {
		model->counts.write_throughs++;
		model_store(model->below, address);
	}
}

static inline struct way *model_look(struct model *model, uint64_t address)
{
	struct way *way = model_find(model, address);

	++*(way ? &model->counts.hits : &model->counts.misses);
	if (way && model->shape.policy == POLICY_LRU)
		way->stamp = ++model->clock;
	return way;
}

static inline struct way *model_fill(struct model *model, uint64_t address)
{
	struct way *set = model_set(model, address), *oldest = set;

	for (struct way *way = set; way < set + model->shape.ways; way++)
		if (way->stamp < oldest->stamp)
			oldest = way;
	model->counts.evictions += oldest->state != INVALID;
	if (oldest->state == MODIFIED || oldest->state == SHARED_MODIFIED) {
		model->counts.writebacks++;
		model_store(model->below, oldest->line << model->shape.line_shift);
	}
	*oldest = (struct way){ address >> model->shape.line_shift, ++model->clock, EXCLUSIVE };
	return oldest;
}

static inline bool model_access(struct model *model, uint64_t address, bool write)
{
	bool ideal_hit = model->ideal && model_access(model->ideal, address, write);
	void *line = (void *)(address >> model->shape.line_shift);
	bool hit = model_look(model, address), around = write && model->shape.write_around;

	if (!hit && model->ideal) {
		bool seen = g_hash_table_contains(model->seen, line);
		enum miss_class unless_ideal = seen ? MISS_CAPACITY : MISS_COMPULSORY;

		model->counts.classes[ideal_hit ? MISS_CONFLICT : unless_ideal]++;
	}
	if (!hit && model->below)
		model_access(model->below, address, around);
	if (!hit && around) {
		model->counts.write_throughs++;
		return false;
	}
	if (!hit)
		model_fill(model, address);
	if (model->seen)
		g_hash_table_add(model->seen, line);
	if (write)
		model_store(model, address);
	return hit;
}

#endif

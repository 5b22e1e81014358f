// SPDX-License-Identifier: MIT
#include "multiset.h"

#include <errno.h>
#include <unistd.h>

#include "common/command.h"
#include "spool.h"

/* The table has open addressing. A hole in the file reads as free slots. */
struct slot {
	hash_t hash;
	uint64_t count;
	bool used, flag;
};

/* Returns the offset of the hash's slot, or of the free one where it belongs. */
static off_t find(const struct multiset *set, hash_t hash, struct slot *slot)
{
	*slot = (struct slot){};
	for (uint64_t i = (uint64_t)hash; set->nr_slots; i++) {
		off_t offset = (off_t)(i % set->nr_slots * sizeof(*slot));

		memset(slot, 0, sizeof(*slot));
		if (pread(set->file, slot, sizeof(*slot), offset) < 0)
			scratch_failed();
		if (!slot->used || slot->hash == hash)
			return offset;
	}
	return 0;
}

static void store(const struct multiset *set, const struct slot *slot, off_t offset)
{
	errno = ENOSPC;
	if (pwrite(set->file, slot, sizeof(*slot), offset) != sizeof(*slot))
		scratch_failed();
}

void multiset_reserve(struct multiset *set, uint64_t count)
{
	struct multiset old = *set;
	struct slot slots[256], unused;
	ssize_t got;

	if (2 * count <= set->nr_slots)
		return;
	set->file = scratch_file();
	set->nr_slots = 2 * count + 3 * old.nr_slots;
	if (!old.nr_slots)
		return;
	while ((got = read(old.file, slots, sizeof(slots))) > 0)
		for (size_t i = 0; i < got / sizeof(*slots); i++)
			if (slots[i].used)
				store(set, &slots[i], find(set, slots[i].hash, &unused));
	if (got < 0)
		scratch_failed();
	close(old.file);
}

uint64_t multiset_add(struct multiset *set, hash_t hash, bool flag)
{
	struct slot slot;
	off_t offset;

	multiset_reserve(set, set->nr_used + 1);
	offset = find(set, hash, &slot);
	set->nr_used += !slot.used;
	slot.hash = hash;
	slot.count++;
	slot.used = true;
	slot.flag = flag;
	store(set, &slot, offset);
	return slot.count;
}

bool multiset_has(struct multiset *set, hash_t hash)
{
	struct slot slot;

	find(set, hash, &slot);
	return slot.count;
}

bool multiset_take(struct multiset *set, hash_t hash, bool *flag)
{
	struct slot slot;
	off_t offset = find(set, hash, &slot);

	if (!slot.count)
		return false;
	slot.count--;
	*flag = slot.flag;
	store(set, &slot, offset);
	return true;
}

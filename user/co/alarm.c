// SPDX-License-Identifier: MIT
/* A pairing heap: most alarms are cleared long before they expire, and that takes constant time. */
#include "alarm.h"

static void attach(struct alarm **link, struct alarm *alarm)
{
	*link = alarm;
	if (alarm)
		alarm->link = link;
}

static bool before(const struct alarm *a, const struct alarm *b)
{
	return a->deadline != b->deadline ? a->deadline < b->deadline : a->serial < b->serial;
}

/* Joins two heaps. The result's sibling and link are left for the caller to set. */
static struct alarm *meld(struct alarm *a, struct alarm *b)
{
	struct alarm *parent, *child;

	if (!a || !b)
		return a ?: b;
	parent = before(a, b) ? a : b;
	child = parent == a ? b : a;
	attach(&child->sibling, parent->child);
	attach(&parent->child, child);
	return parent;
}

/* In pairs from the left, then all from the right: this is what keeps the heap shallow. */
static struct alarm *meld_siblings(struct alarm *first)
{
	struct alarm *pairs = NULL, *heap = NULL;

	while (first) {
		struct alarm *second = first->sibling, *rest = second ? second->sibling : NULL;
		struct alarm *pair = meld(first, second);

		pair->sibling = pairs;
		pairs = pair;
		first = rest;
	}
	for (struct alarm *rest; pairs; pairs = rest) {
		rest = pairs->sibling;
		heap = meld(heap, pairs);
	}
	return heap;
}

static void add_heap(struct alarms *alarms, struct alarm *heap)
{
	struct alarm *root = meld(alarms->root, heap);

	if (root)
		root->sibling = NULL;
	attach(&alarms->root, root);
	sluice_store(&alarms->earliest, root ? root->deadline : SLUICE_NEVER);
}

static void take_out(struct alarms *alarms, struct alarm *alarm)
{
	attach(alarm->link, alarm->sibling);
	add_heap(alarms, meld_siblings(alarm->child));
}

void sluice_alarm_set(struct alarms *alarms, struct alarm *alarm)
{
	alarm->expired = false;
	alarm->child = NULL;
	spin_lock(&alarms->lock);
	alarm->serial = alarms->serial++;
	add_heap(alarms, alarm);
	spin_unlock(&alarms->lock);
}

bool sluice_alarm_clear(struct alarms *alarms, struct alarm *alarm)
{
	spin_lock(&alarms->lock);
	if (!alarm->expired)
		take_out(alarms, alarm);
	spin_unlock(&alarms->lock);
	return alarm->expired;
}

struct sluice_co *sluice_alarm_due(struct alarms *alarms, int64_t now)
{
	struct sluice_co *co = NULL;

	if (sluice_load(&alarms->earliest) > now)
		return NULL;
	spin_lock(&alarms->lock);
	while (!co && alarms->earliest <= now) {
		struct alarm *alarm = alarms->root;

		take_out(alarms, alarm);
		alarm->expired = true;
		if (co_claim(alarm->co))
			co = alarm->co;
	}
	spin_unlock(&alarms->lock);
	return co;
}

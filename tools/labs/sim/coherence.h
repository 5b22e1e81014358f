/* SPDX-License-Identifier: MIT */
/*
 * Keeps the cores' private caches coherent. A line's state is its DIRTY and SHARED bits:
 *
 *			neither		DIRTY		SHARED		both
 *	invalidate	Exclusive	Modified	Shared		-		(MESI)
 *	update		Exclusive	Modified	Shared clean	Shared modified	(Dragon)
 *
 * The states do not depend on the network, so one run counts the messages of both.
 */
#ifndef SIM_COHERENCE_H
#define SIM_COHERENCE_H

#include "level.h"
#include "sharing.h"

enum protocol {
	PROTOCOL_MESI,
	PROTOCOL_UPDATE,
	PROTOCOLS
};
enum network {
	NETWORK_BUS,
	NETWORK_DIRECTORY,
	NETWORKS
};

struct traffic {
	uint64_t misses;
	uint64_t announcements;		 /* of a write to a line that is held as shared */
	uint64_t invalidations, updates; /* of other caches' copies */
	uint64_t forwards;		 /* of a read to the line's owner */
	uint64_t writebacks;
	uint64_t drops; /* of clean lines */
};

struct messages {
	uint64_t requests, probes, acks, data;
};

struct coherence {
	enum protocol protocol;
	struct level *caches; /* one for each core; write-back and write-allocate */
	unsigned int cores;
	struct traffic traffic;
	struct sharing sharing;
};

extern const char *const protocol_names[PROTOCOLS];

void coherence_access(struct coherence *coherence, const struct access *access, bool write);
struct messages coherence_messages(const struct coherence *coherence, enum network network);

#endif

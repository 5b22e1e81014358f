/* SPDX-License-Identifier: MIT */
/* A link is this process's hold on a ring: all that differs between back ends about a channel. */
#ifndef SLUICE_LINK_H
#define SLUICE_LINK_H

#include "event.h"
#include "presence.h"
#include "shared/ring_layout.h"

enum sluice_link_kind {
	SLUICE_LINK_LOCAL,    /* private memory; no descriptor, and nobody to die */
	SLUICE_LINK_PORTABLE, /* @file is a memfd, or a file with a name */
	SLUICE_LINK_MODULE,   /* @file is the module's channel */
	SLUICE_LINK_ONE_WAY,  /* so is this, but it may not be mapped: there is no header */
};

struct sluice_link {
	struct sluice_ring ring;
	struct sluice_event events[2];
	enum sluice_link_kind kind;
	bool named;
	bool can_fill; /* its file system can, and a store to a page that it lacks is then SIGBUS */
	bool subscribed; /* the module's descriptor is */
	struct sluice_file file;
	uint64_t id;	  /* equal for two links to one ring */
	void *allocation; /* of a small local ring */
	/* A local or huge ring's are mapped when first needed, to spare address space. */
	char *parts[SLUICE_NR_PARTS];
	char name[64]; /* or its start, for a tracer */
};

/* Whether @file can be polled and asked for the state, and deaths are repaired without our help. */
static inline bool sluice_link_is_device(const struct sluice_link *link)
{
	return link->kind >= SLUICE_LINK_MODULE;
}

static inline void sluice_link_set_name(struct sluice_link *link, const char *name)
{
	__builtin_strncpy(link->name, name, sizeof(link->name) - 1);
}

/* Makes a ring with no name. */
int sluice_link_create(struct sluice_link *link, enum sluice_link_kind kind,
		       const struct sluice_shape *shape);
/* Makes a device. */
int sluice_link_create_device(struct sluice_link *link, const struct sluice_shape *shape,
			      const char *name, unsigned int mode);
/* Makes a ring in the empty file @fd, which it takes over. */
int sluice_link_create_file(struct sluice_link *link, const struct sluice_shape *shape, int fd);
/* The kind for a new link that processes share, or an error. */
int sluice_link_shared_kind(const struct sluice_shape *shape);
/* Takes over @fd, which is another link's, and closes it on failure. -EBADMSG if it is none. */
int sluice_link_adopt(struct sluice_link *link, int fd);
/* Whether the regular file @fd has a ring in it, of any format. */
bool sluice_link_is_ring(int fd);
void sluice_link_free(struct sluice_link *link);

/* NULL on failure. */
char *sluice_link_map_part(struct sluice_link *link, unsigned int part);
int sluice_link_populate(struct sluice_link *link, unsigned int part, uint64_t offset,
			 uint64_t size);
void sluice_link_punch(struct sluice_link *link, unsigned int part, uint64_t offset, uint64_t size);
/* How much memory a ring has that is in a file. */
uint64_t sluice_link_memory(struct sluice_link *link);

/* Takes a participant's number, until sluice_presence_drop(*@token) or death. -EBUSY if in use. */
int sluice_link_join(struct sluice_link *link, unsigned int number, void **token);
/* Waits until the module has repaired the ring after every death so far. */
void sluice_link_settle(struct sluice_link *link);

/* Through the module, for a one-way link. */
ssize_t sluice_link_transfer(struct sluice_link *link, enum sluice_transfer op, const void *buffer,
			     size_t size, int64_t timeout);
int sluice_link_close(struct sluice_link *link, int error, const char *reason, size_t size);
int sluice_link_stat(struct sluice_link *link, unsigned int flags, struct sluice_ioc_stat *stat);
int sluice_link_follow(struct sluice_link *link);
int sluice_link_subscribe(struct sluice_link *link, bool lags, struct sluice_link *out);
void sluice_link_unsubscribe(struct sluice_link *link);

#endif

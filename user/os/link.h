/* SPDX-License-Identifier: MIT */
/* A link is this process's hold on a ring: all that differs between back ends about a channel. */
#ifndef SLUICE_LINK_H
#define SLUICE_LINK_H

#include "os.h"
#include "shared/ring_layout.h"

enum sluice_link_kind {
	SLUICE_LINK_LOCAL,    /* private memory; no descriptor, and nobody to die */
	SLUICE_LINK_PORTABLE, /* @fd is the memfd */
	SLUICE_LINK_MODULE,   /* @fd is the module's channel */
	SLUICE_LINK_ONE_WAY,  /* so is this, but it may not be mapped: there is no header */
};

struct sluice_link {
	struct sluice_ring ring;
	enum sluice_link_kind kind;
	int fd;
	struct sluice_file file; /* of @fd */
	uint64_t id;		 /* equal for two links to one ring */
	void *allocation;	 /* of a small local ring */
	struct sluice_event events[2];
};

/* The kind for a link with a name. */
#define SLUICE_LINK_NAMED SLUICE_LINK_MODULE

/* Whether @fd can be polled and asked for the state, and deaths are repaired without our help. */
static inline bool sluice_link_is_device(const struct sluice_link *link)
{
	return link->kind >= SLUICE_LINK_MODULE;
}

/* @name is NULL, or needs SLUICE_LINK_NAMED. */
int sluice_link_create(struct sluice_link *link, enum sluice_link_kind kind,
		       const struct sluice_shape *shape, const char *name, unsigned int mode);
/* The kind for a new link that processes share, or an error. */
int sluice_link_shared_kind(void);
/* @access is O_RDONLY or O_WRONLY; or O_RDWR, for as much as the device's mode allows. */
int sluice_link_open(struct sluice_link *link, const char *name, int access);
/* Takes over @fd, which is another link's, and closes it on failure. */
int sluice_link_adopt(struct sluice_link *link, int fd);
void sluice_link_free(struct sluice_link *link);
int sluice_link_unlink(const char *name);

/* Takes a seat, until sluice_presence_drop(*@token) or death. -EBUSY if it is taken. */
int sluice_link_sit(struct sluice_link *link, unsigned int seat, void **token);
/* Waits until the module has repaired the ring after every death so far. */
void sluice_link_settle(struct sluice_link *link);

/* Through the module, for a one-way link. */
ssize_t sluice_link_transfer(struct sluice_link *link, enum sluice_transfer op, const void *buffer,
			     size_t size, int64_t timeout);
int sluice_link_close(struct sluice_link *link, int error, const char *reason, size_t size);
int sluice_link_stat(struct sluice_link *link, struct sluice_ioc_stat *stat);

#endif

// SPDX-License-Identifier: GPL-2.0-only
/* Named channels: a character device each, /dev/sluice/NAME, whose mode says who may use it. */
#include <linux/cred.h>
#include <linux/ctype.h>
#include <linux/device.h>
#include <linux/mutex.h>
#include <linux/slab.h>

#include "internal.h"

#define MINORS (MINORMASK + 1)

/**
 * struct sluice_name - a channel's place in /dev; constant while it is in the names xarray
 * @device: owns this memory
 * @chan: held until the name is removed
 * @uid: the creator, who owns the node and may remove it
 * @gid: the node's group
 * @mode: the node's permissions
 */
struct sluice_name {
	struct device device;
	struct sluice_chan *chan;
	kuid_t uid;
	kgid_t gid;
	umode_t mode;
};

static DEFINE_MUTEX(names_lock);
static DEFINE_XARRAY_ALLOC(names); /* by minor; under names_lock */
static int major;

static char *name_devnode(__devnode_const struct device *device, umode_t *mode, kuid_t *uid,
			  kgid_t *gid)
{
	const struct sluice_name *name = container_of(device, struct sluice_name, device);

	if (mode)
		*mode = name->mode;
	if (uid)
		*uid = name->uid;
	if (gid)
		*gid = name->gid;
	return kasprintf(GFP_KERNEL, "sluice/%s", name->chan->name);
}

static void name_release(struct device *device)
{
	kfree(container_of(device, struct sluice_name, device));
}

static __class_const struct class name_class = { .name = "sluice" };

static const struct device_type name_type = {
	.name = "channel",
	.devnode = name_devnode,
	.release = name_release,
};

/* devtmpfs would make a folder of a '/' or a '!', and says nothing if a node exists already. */
static bool valid_name(const char *text)
{
	if (*text == '.' || !strcmp(text, "control"))
		return false;
	for (; *text; text++)
		if (!isascii(*text) || !(isalnum(*text) || strchr("._-+:@", *text)))
			return false;
	return true;
}

/* Also counts the names that the caller owns. */
static struct sluice_name *find_name(const char *text, unsigned int *owned)
{
	struct sluice_name *name;
	unsigned long minor;

	lockdep_assert_held(&names_lock);
	*owned = 0;
	xa_for_each(&names, minor, name) {
		if (!strcmp(name->chan->name, text))
			return name;
		*owned += uid_eq(name->uid, current_fsuid());
	}
	return NULL;
}

static int publish(struct sluice_name *name)
{
	static u32 next_minor;
	unsigned int owned;
	u32 minor;
	int err;

	guard(mutex)(&names_lock);
	if (find_name(name->chan->name, &owned))
		return -EEXIST;
	if (owned >= SLUICE_MAX_NAMED_PER_USER)
		return -EDQUOT;
	err = xa_alloc_cyclic(&names, &minor, name, XA_LIMIT(0, MINORS - 1), &next_minor,
			      GFP_KERNEL);
	if (err < 0)
		return err;
	name->device.devt = MKDEV(major, minor);
	err = device_add(&name->device);
	if (err)
		xa_erase(&names, minor);
	else
		kref_get(&name->chan->ref);
	return err;
}

int sluice_name_add(struct sluice_chan *chan, umode_t mode)
{
	struct sluice_name *name;
	int err;

	if (!valid_name(chan->name))
		return -EINVAL;
	name = kzalloc(sizeof(*name), GFP_KERNEL_ACCOUNT);
	if (!name)
		return -ENOMEM;
	name->chan = chan;
	name->uid = current_fsuid();
	name->gid = current_fsgid();
	name->mode = mode;
	device_initialize(&name->device);
	name->device.class = &name_class;
	name->device.type = &name_type;

	/* The node's path, for the reason in control.c. Nor can udev then take "kvm" for that. */
	err = dev_set_name(&name->device, "sluice/%s", chan->name) ?: publish(name);
	if (err)
		put_device(&name->device);
	return err;
}

static void unpublish(struct sluice_name *name)
{
	lockdep_assert_held(&names_lock);
	xa_erase(&names, MINOR(name->device.devt));
	device_del(&name->device);
	sluice_chan_unref(name->chan);
	put_device(&name->device);
}

int sluice_name_remove(const char *text)
{
	struct sluice_name *name;
	unsigned int owned;

	guard(mutex)(&names_lock);
	name = find_name(text, &owned);
	if (!name)
		return -ENOENT;
	if (!uid_eq(name->uid, current_fsuid()) && !capable(CAP_FOWNER))
		return -EPERM;
	unpublish(name);
	return 0;
}

struct sluice_chan *sluice_name_get(unsigned int minor)
{
	struct sluice_name *name;

	guard(mutex)(&names_lock);
	name = xa_load(&names, minor);
	if (!name)
		return NULL;
	kref_get(&name->chan->ref);
	return name->chan;
}

int __init sluice_name_init(void)
{
	int err = class_register(&name_class);

	if (err)
		return err;
	major = __register_chrdev(0, 0, MINORS, "sluice", &sluice_chan_fops);
	if (major >= 0)
		return 0;
	class_unregister(&name_class);
	return major;
}

void sluice_name_exit(void)
{
	struct sluice_name *name;
	unsigned long minor;

	mutex_lock(&names_lock);
	xa_for_each(&names, minor, name)
		unpublish(name);
	mutex_unlock(&names_lock);
	__unregister_chrdev(major, 0, MINORS, "sluice");
	class_unregister(&name_class);
}

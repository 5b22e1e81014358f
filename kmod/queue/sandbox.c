// SPDX-License-Identifier: GPL-2.0-only
/*
 * A command goes only to a worker that is confined exactly as its submitter was. So a submitter
 * gains nothing through a worker, and a worker learns nothing from a submitter.
 *
 * The submitter may be long gone by then. Whatever is compared by its address is therefore held,
 * lest a looser object come to have that address.
 */
#include <linux/cgroup.h>
#include <linux/cred.h>
#include <linux/fs_struct.h>
#include <linux/ipc_namespace.h>
#include <linux/kasan.h>
#include <linux/nsproxy.h>
#include <linux/pid_namespace.h>
#include <linux/proc_ns.h>
#include <linux/sched/signal.h>
#include <linux/sched/task.h>
#include <linux/slab.h>
#include <linux/time_namespace.h>
#include <linux/utsname.h>
#include <net/net_namespace.h>

#include "queue.h"
#include "worker.h"

enum {
	NS_UTS,
	NS_IPC,
	NS_NET,
	NS_CGROUP,
	NS_TIME,
	NS_PID,
	NR_NS
};

/* What confines a process, beside its credentials. It has no padding, and is compared as bytes. */
struct walls {
	struct path root; /* its mount stands for the mount namespace too */
	struct ns_common *namespaces[NR_NS];
	u64 cgroups[1 + CGROUP_SUBSYS_COUNT]; /* ids are never reused */
	unsigned long hard_limits[RLIM_NLIMITS];
	unsigned long no_new_privs;
	const void *seccomp;
};

/*
 * A module cannot hold a seccomp filter. It holds witnesses: while one of them still has the
 * filter's address, it is the same filter. They are the submitter's eldest ancestor that had it,
 * and the latest worker.
 */
struct sluice_confinement {
	struct walls walls;
	const struct cred *cred;
	struct task_struct *ancestor, *worker;
};

static const void *seccomp_filter(const struct task_struct *task)
{
#ifdef CONFIG_SECCOMP
	return READ_ONCE(task->seccomp.filter);
#else
	return NULL;
#endif
}

/* A namespace that is configured out has no operations, and is the only one of its kind. */
static void note_namespaces(struct ns_common **namespaces)
{
	const struct nsproxy *proxy = current->nsproxy;

	namespaces[NS_PID] = IS_ENABLED(CONFIG_PID_NS) ? &task_active_pid_ns(current)->ns : NULL;
	namespaces[NS_UTS] = IS_ENABLED(CONFIG_UTS_NS) ? &proxy->uts_ns->ns : NULL;
	namespaces[NS_IPC] = IS_ENABLED(CONFIG_IPC_NS) ? &proxy->ipc_ns->ns : NULL;
	namespaces[NS_NET] = IS_ENABLED(CONFIG_NET_NS) ? &proxy->net_ns->ns : NULL;
	namespaces[NS_TIME] = IS_ENABLED(CONFIG_TIME_NS) ? &proxy->time_ns->ns : NULL;
#ifdef CONFIG_CGROUPS
	namespaces[NS_CGROUP] = &proxy->cgroup_ns->ns;
#endif
}

static void note_cgroups(u64 *ids)
{
#ifdef CONFIG_CGROUPS
	struct css_set *set;

	guard(rcu)();
	set = task_css_set(current);
	*ids++ = cgroup_id(set->dfl_cgrp);
	for (int i = 0; i < CGROUP_SUBSYS_COUNT; i++)
		if (set->subsys[i]->cgroup->root != set->dfl_cgrp->root)
			ids[i] = cgroup_id(set->subsys[i]->cgroup);
#endif
}

/* Holds the root, and nothing else. */
static void note_walls(struct walls *walls)
{
	*walls = (struct walls){
		.no_new_privs = task_no_new_privs(current),
		.seccomp = seccomp_filter(current),
	};
	get_fs_root(current->fs, &walls->root);
	note_namespaces(walls->namespaces);
	note_cgroups(walls->cgroups);
	for (int i = 0; i < RLIM_NLIMITS; i++)
		walls->hard_limits[i] = rlimit_max(i);
}

/*
 * No exported call reveals a Landlock domain. But each security module keeps its label or domain
 * in this zeroed blob, so equal bytes mean equal confinement. Only the slab knows its size.
 */
static bool same_security(const struct cred *a, const struct cred *b)
{
	bool same = true;

#ifdef CONFIG_SECURITY
	size_t size = min(ksize(a->security), ksize(b->security));

	kasan_disable_current();
	same = !size || !memcmp(a->security, b->security, size);
	kasan_enable_current();
#endif
	return same;
}

static bool same_cred(const struct cred *a, const struct cred *b)
{
	return !cred_fscmp(a, b) && a->user_ns == b->user_ns && uid_eq(a->uid, b->uid) &&
	       uid_eq(a->euid, b->euid) && uid_eq(a->suid, b->suid) && gid_eq(a->gid, b->gid) &&
	       gid_eq(a->egid, b->egid) && gid_eq(a->sgid, b->sgid) &&
	       a->securebits == b->securebits && cap_isidentical(a->cap_bset, b->cap_bset) &&
	       cap_isidentical(a->cap_effective, b->cap_effective) &&
	       cap_isidentical(a->cap_permitted, b->cap_permitted) &&
	       cap_isidentical(a->cap_inheritable, b->cap_inheritable) &&
	       cap_isidentical(a->cap_ambient, b->cap_ambient) && same_security(a, b);
}

static bool has_witness(const struct sluice_confinement *confinement)
{
	const void *filter = confinement->walls.seccomp;

	return !filter || seccomp_filter(confinement->ancestor) == filter ||
	       (confinement->worker && seccomp_filter(confinement->worker) == filter);
}

/* io_uring can act from a thread, or with credentials, that predate the caller's confinement. */
static bool acting_as_itself(void)
{
	return !(current->flags & (PF_IO_WORKER | PF_KTHREAD | PF_EXITING)) &&
	       current_cred() == current_real_cred();
}

bool sluice_sandbox_is_current(const struct sluice_sandbox *sandbox)
{
	const struct sluice_confinement *confinement = sandbox->confinement;
	struct walls walls;
	bool same;

	if (!acting_as_itself())
		return false;
	note_walls(&walls);
	same = !memcmp(&walls, &confinement->walls, sizeof(walls));
	path_put(&walls.root);
	return same && has_witness(confinement) && same_cred(current_cred(), confinement->cred);
}

static struct task_struct *get_eldest_with_filter(const void *filter)
{
	struct task_struct *task = current, *parent;

	guard(rcu)();
	while ((parent = rcu_dereference(task->real_parent)) != task && pid_alive(parent) &&
	       seccomp_filter(parent) == filter)
		task = parent;
	return get_task_struct(task);
}

static void confinement_capture(struct sluice_confinement *confinement)
{
	struct walls *walls = &confinement->walls;

	note_walls(walls);
	for (int i = 0; i < NR_NS; i++)
		if (walls->namespaces[i])
			walls->namespaces[i]->ops->get(current);
	confinement->cred = get_current_cred();
	if (walls->seccomp)
		confinement->ancestor = get_eldest_with_filter(walls->seccomp);
}

static void confinement_release(struct sluice_confinement *confinement)
{
	struct walls *walls = &confinement->walls;

	path_put(&walls->root);
	for (int i = 0; i < NR_NS; i++)
		if (walls->namespaces[i])
			walls->namespaces[i]->ops->put(walls->namespaces[i]);
	put_cred(confinement->cred);
	if (confinement->ancestor)
		put_task_struct(confinement->ancestor);
	if (confinement->worker)
		put_task_struct(confinement->worker);
}

/* The caller, who is in the sandbox, has become its worker. */
void sluice_sandbox_witness(struct sluice_sandbox *sandbox)
{
	struct sluice_confinement *confinement = sandbox->confinement;

	if (!confinement->walls.seccomp)
		return;
	if (confinement->worker)
		put_task_struct(confinement->worker);
	confinement->worker = get_task_struct(current);
}

/* The caller's sandbox, if the queue knows it. */
struct sluice_sandbox *sluice_sandbox_find(struct sluice_queue *queue)
{
	struct sluice_sandbox *sandbox;

	lockdep_assert_held(&queue->lock);
	list_for_each_entry(sandbox, &queue->sandboxes, link)
		if (sluice_sandbox_is_current(sandbox))
			return sandbox;
	return NULL;
}

struct sluice_sandbox *sluice_sandbox_get(struct sluice_queue *queue)
{
	struct sluice_sandbox *sandbox = sluice_sandbox_find(queue);

	if (sandbox) {
		sandbox->refs++;
		return sandbox;
	}
	if (!acting_as_itself())
		return ERR_PTR(-EPERM);
	sandbox = kzalloc(sizeof(*sandbox) + sizeof(*sandbox->confinement), GFP_KERNEL_ACCOUNT);
	if (!sandbox)
		return ERR_PTR(-ENOMEM);
	sandbox->confinement = (void *)(sandbox + 1);
	confinement_capture(sandbox->confinement);
	INIT_LIST_HEAD(&sandbox->runqueues);
	init_waitqueue_head(&sandbox->takers);
	sandbox->refs = 1;
	sandbox->idle_since = ktime_get_ns();
	list_add_tail(&sandbox->link, &queue->sandboxes);
	return sandbox;
}

void sluice_sandbox_put(struct sluice_sandbox *sandbox)
{
	if (--sandbox->refs)
		return;
	list_del(&sandbox->link);
	confinement_release(sandbox->confinement);
	kfree(sandbox);
}

/* Signals only those in @group that the sandbox's own processes could. */
void sluice_sandbox_kill(const struct sluice_sandbox *sandbox, struct pid *group, int signal)
{
	const struct cred *own = override_creds(sandbox->confinement->cred);

	kill_pgrp(group, signal, 0);
	revert_creds(own);
}

// SPDX-License-Identifier: MIT
/* The collectives' entry points: each checks its arguments, and picks the way for its size. */
#include "group.h"

/* The count is the top of a signature. That of a huddle is small, and all of it fits 32 bits. */
#define COUNT_BITS 42

/*
 * Where fewer meetings stop paying for more work. Ranks that share a CPU take turns, which makes
 * their meetings dearer and their work dearer too.
 */
#define PAIR_EXCHANGE_BYTES (40UL << 10)
#define FLAT_EXCHANGE_BYTES (8UL << 10) /* over all peers */
#define CROWDED_EXCHANGE_BYTES (48UL << 10)
#define TREE_EXCHANGE_BYTES (8UL << 10)

enum call_kind {
	CALL_ALLREDUCE = 1,
	CALL_REDUCE,
	CALL_REDUCE_SCATTER,
	CALL_BROADCAST,
	CALL_ALLGATHER,
	CALL_BARRIER,
	CALL_START,
};

typedef int collective_fn(struct sluice_group *group, const struct call *call);

/* What every rank must agree on. */
struct signature {
	enum call_kind kind;
	size_t count;
	unsigned int type, op, root, algo;
};

static inline int begin(struct sluice_group *group, struct signature what, int64_t timeout)
{
	if (unlikely(group->epoch != sluice_epoch()))
		return -EPERM;
	if (unlikely(group->error || group->pending))
		return group->error ?: -EBUSY;
	if (unlikely(what.count >> COUNT_BITS || !reduce_op_valid(what.type, what.op) ||
		     what.root >= group->ranks))
		return coll_fail(group, -EINVAL);
	group->signature = what.count << (64 - COUNT_BITS) | what.root << 14 | what.algo << 11 |
			   what.type << 7 | what.op << 4 | what.kind;
	group->timeout = timeout;
	group->deadline = 0;
	return 0;
}

static inline struct call reduction(const struct sluice_group *group, const void *send, void *recv,
				    struct signature what)
{
	unsigned int element = sluice_type_size(what.type);

	return (struct call){ .send = send,
			      .recv = recv,
			      .bytes = what.count * element,
			      .combine = group->loops->reduce->loop[what.type][what.op],
			      .element = element,
			      .root = what.kind == CALL_REDUCE ? what.root : NO_ROOT };
}

static inline int run(struct sluice_group *group, const struct call *call, bool buffers_given,
		      collective_fn *collective)
{
	if (unlikely(!call->bytes))
		return coll_meet(group, 0);
	if (unlikely(!buffers_given))
		return coll_fail(group, -EINVAL);
	if (unlikely(group->ranks == 1)) {
		memmove(call->recv, call->send, call->bytes);
		return 0;
	}
	return collective(group, call);
}

static bool small_enough_to_exchange(const struct sluice_group *group, size_t bytes)
{
	if (group->ranks == 2)
		return bytes <= PAIR_EXCHANGE_BYTES;
	if (group->ranks > FAN_IN)
		return bytes <= TREE_EXCHANGE_BYTES;
	return bytes * (group->ranks - 1) <=
	       (group->crowded ? CROWDED_EXCHANGE_BYTES : FLAT_EXCHANGE_BYTES);
}

static int allreduce(struct sluice_group *group, const struct call *call)
{
	if (unlikely(group->algo > SLUICE_ALGO_DIRECT))
		return coll_execute(group, call, group->algo);
	if (group->ranks == 2 && call->bytes <= sizeof(uint64_t))
		return coll_huddle(group, call);
	if (small_enough_to_exchange(group, call->bytes))
		return coll_exchange(group, call);
	return coll_mapped_or_slices(group, call);
}

static int reduce(struct sluice_group *group, const struct call *call)
{
	if (group->ranks == 2 || small_enough_to_exchange(group, call->bytes))
		return coll_exchange(group, call);
	return coll_slices(group, call);
}

int sluice_allreduce(sluice_group *group, const void *send, void *recv, size_t count,
		     enum sluice_type type, enum sluice_op op, int64_t timeout)
{
	struct signature what = { CALL_ALLREDUCE, count, type, op, .algo = group->algo };
	int error = begin(group, what, timeout);
	struct call call;

	if (error)
		return error;
	call = reduction(group, send, recv, what);
	return run(group, &call, send && recv, allreduce);
}

/* Without the module every rank fails alike, and the group can go on with the blocking calls. */
static int prepare_offload(struct sluice_group *group)
{
	int32_t missing = sluice_module_status() != 0, all[SLUICE_MAX_RANKS];
	int error = sluice_allgather(group, &missing, all, sizeof(missing), SLUICE_FOREVER);

	for (unsigned int rank = 0; rank < group->ranks && !error; rank++)
		error = all[rank] ? -ENODEV : 0;
	if (error)
		return error;
	error = coll_offload_prepare(group);
	return error ? coll_fail(group, error) : 0;
}

int sluice_allreduce_start(sluice_group *group, const void *send, void *recv, size_t count,
			   enum sluice_type type, enum sluice_op op)
{
	struct signature what = { CALL_START, count, type, op, .algo = group->algo };
	int error = group->offload ? 0 : prepare_offload(group);
	struct call call;

	error = error ?: begin(group, what, SLUICE_FOREVER);
	if (error)
		return error;
	if (count && (!send || !recv))
		return coll_fail(group, -EINVAL);
	call = reduction(group, send, recv, what);
	return coll_offload_start(group, &call, type, op);
}

int sluice_reduce(sluice_group *group, const void *send, void *recv, size_t count,
		  enum sluice_type type, enum sluice_op op, unsigned int root, int64_t timeout)
{
	struct signature what = { CALL_REDUCE, count, type, op, .root = root };
	int error = begin(group, what, timeout);
	struct call call;

	if (error)
		return error;
	call = reduction(group, send, root == group->rank ? recv : NULL, what);
	return run(group, &call, send && (recv || root != group->rank), reduce);
}

int sluice_reduce_scatter(sluice_group *group, const void *send, void *recv, size_t count,
			  enum sluice_type type, enum sluice_op op, int64_t timeout)
{
	struct signature what = { CALL_REDUCE_SCATTER, count, type, op, .root = 0 };
	int error = begin(group, what, timeout);
	struct call call;

	if (error)
		return error;
	call = reduction(group, send, recv, what);
	return run(group, &call, send && recv, coll_reduce_scatter);
}

int sluice_broadcast(sluice_group *group, void *buffer, size_t size, unsigned int root,
		     int64_t timeout)
{
	struct call call = { .send = buffer, .recv = buffer, .bytes = size, .root = root };

	return begin(group, (struct signature){ CALL_BROADCAST, size, .root = root }, timeout) ?:
		       run(group, &call, buffer, coll_broadcast);
}

int sluice_allgather(sluice_group *group, const void *send, void *recv, size_t size,
		     int64_t timeout)
{
	struct call call = { .send = send, .recv = recv, .bytes = size };

	return begin(group, (struct signature){ CALL_ALLGATHER, .count = size }, timeout) ?:
		       run(group, &call, send && recv, coll_allgather);
}

int sluice_barrier(sluice_group *group, int64_t timeout)
{
	int error = begin(group, (struct signature){ .kind = CALL_BARRIER }, timeout);

	if (error)
		return error;
	return group->ranks == 2 ? coll_huddle(group, &(struct call){}) : coll_meet(group, 0);
}

int coll_decline(struct sluice_group *group)
{
	return begin(group, (struct signature){ .kind = CALL_BARRIER }, SLUICE_FOREVER) ?:
		       coll_meet(group, REMARK_DECLINE);
}

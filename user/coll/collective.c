// SPDX-License-Identifier: MIT
/* The blocking calls: each is checked, and then goes the way that suits its kind. */
#include "collective.h"

#include <string.h>

#include "failure.h"
#include "messages.h"
#include "move.h"
#include "ops.h"
#include "plan_run.h"
#include "reduce.h"
#include "signature.h"
#include "staging.h"
#include "turn.h"

#define KNOWN_FLAGS (SLUICE_CALL_UNEVEN | SLUICE_CALL_KEEP_OWN)

/* So that the compiler drops, from each public call, what only the other kinds need. */
#define SPECIALIZED __attribute__((always_inline))

/* These return NULL, or what is wrong. */

static const char *check_blocks(const struct sluice_group *group, const struct call *call,
				const struct iovec *blocks, bool by_callback)
{
	if (!blocks)
		return call->uneven ? "uneven blocks, but no list of them" : NULL;
	for (unsigned int rank = 0; rank < group->ranks; rank++) {
		size_t size = blocks[rank].iov_len;

		if (!call->uneven && size != call->bytes)
			return "a block that is not of the count's size, and no SLUICE_CALL_UNEVEN";
		/* The size of an element is a power of two. */
		if (size > MAX_COUNT || size & (call->element - 1))
			return "a block that is too large, or holds a part of an element";
		if (size && !blocks[rank].iov_base && !by_callback)
			return "a null block";
	}
	return NULL;
}

static inline SPECIALIZED const char *check_buffers(const struct sluice_group *group,
						    struct call *call)
{
	const struct sluice_group_call *given = call->given;
	unsigned int traits = call->traits, rank = group->rank;
	bool is_root = given->root == rank, is_broadcast = given->kind == SLUICE_CALL_BROADCAST;
	const char *wrong = NULL;

	if (!(traits & FROM_ROOT) || is_root) {
		call->send = given->send;
		if (traits & SENDS_EACH) {
			call->send_blocks = given->send_blocks;
			wrong = check_blocks(group, call, call->send_blocks, given->pack);
		}
		if (call->bytes && !call->send && !call->send_blocks && !given->pack)
			return wrong ?: "a null buffer to send";
	}
	if ((traits & TO_ROOT && !is_root) || (is_broadcast && is_root) ||
	    (given->kind == SLUICE_CALL_EXSCAN && !rank))
		return wrong;
	call->recv = given->recv;
	if (traits & RECEIVES_EACH) {
		call->recv_blocks = given->recv_blocks;
		wrong = wrong ?: check_blocks(group, call, call->recv_blocks, given->unpack);
	}
	if (call->bytes && !call->recv && !call->recv_blocks && !given->unpack)
		return wrong ?: "a null buffer to receive";
	return wrong;
}

static inline SPECIALIZED const char *check(const struct sluice_group *group,
					    const struct sluice_group_call *given,
					    struct call *call)
{
	enum sluice_type type = given->type;
	enum sluice_op op = given->op;
	unsigned int traits = coll_kinds[given->kind].traits;

	*call = (struct call){
		.given = given,
		.traits = traits,
		.element = reduce_type_size(type),
		.root = traits & ROOTED ? given->root : NO_ROOT,
		.uneven = given->flags & SLUICE_CALL_UNEVEN,
		.run_ahead = traits & ONE_WAY && group->options.flags & SLUICE_GROUP_EAGER,
	};
	if (given->kind == SLUICE_CALL_BARRIER)
		return NULL;
	if (traits & REDUCES && likely(coll_is_basic_op(type, op))) {
		call->combine = group->loops->reduce->loop[type][op];
	} else if (traits & REDUCES) {
		call->combine = coll_combiner(group->loops, type, op);
		call->element = sluice_element_size(type, op);
	}
	call->bytes = given->count * call->element;
	if (!call->element || (traits & SCANS && op == SLUICE_AVG))
		return "a type and an operation that do not go together";
	if (given->count > MAX_COUNT)
		return "a count that is too large";
	if (traits & ROOTED && given->root >= group->ranks)
		return "a root that is no rank";
	if (given->flags & ~KNOWN_FLAGS || (call->uneven && !(traits & HAS_BLOCKS)))
		return "a flag that it does not take";
	if (traits & REDUCES && (given->pack || given->unpack))
		return "functions to pack or unpack";
	return check_buffers(group, call);
}

/* Where every rank lists the size of every block, they compare a hash of the list. */
static uint64_t uneven_count(const struct sluice_group *group, const struct call *call)
{
	const struct iovec *blocks = call->send_blocks ?: call->recv_blocks;
	enum sluice_call_kind kind = call->given->kind;
	uint64_t hash = 0;

	if (kind != SLUICE_CALL_ALLGATHER && kind != SLUICE_CALL_REDUCE_SCATTER)
		return kind == SLUICE_CALL_GATHER ? call->given->count : 0;
	for (unsigned int rank = 0; rank < group->ranks; rank++) {
		hash = (hash + blocks[rank].iov_len + 1) * 0x9e3779b97f4a7c15;
		hash ^= hash >> 29;
	}
	return hash;
}

static inline SPECIALIZED uint64_t signature_of(const struct sluice_group *group,
						const struct call *call)
{
	const struct sluice_group_call *given = call->given;
	uint64_t signature = given->kind;

	if (given->kind == SLUICE_CALL_BARRIER)
		return signature;
	if (call->traits & REDUCES)
		signature |= given->op << SHIFT_OP;
	if (call->traits & ROOTED)
		signature |= given->root << SHIFT_ROOT;
	if (given->kind == SLUICE_CALL_ALLREDUCE)
		signature |= group->algo << SHIFT_ROOT;
	if (group->options.flags & SLUICE_GROUP_EAGER)
		signature |= 1 << SHIFT_EAGER;
	return signature | given->type << SHIFT_TYPE | call->uneven << SHIFT_UNEVEN |
	       (call->uneven ? uneven_count(group, call) : given->count) << SHIFT_COUNT;
}

static int check_own_size(struct sluice_group *group, const struct call *call)
{
	size_t size = coll_send_size(call, group->rank);

	if ((call->traits & ROOTED && call->root != group->rank) ||
	    call->given->flags & SLUICE_CALL_KEEP_OWN)
		return 0;
	/* The others take the size from their lists. */
	if (!(call->traits & ROOTED) && !(call->send_blocks && call->recv_blocks) &&
	    size != coll_recv_size(call, group->rank))
		return coll_fail_arguments(group, call->given->kind,
					   "a count that is not the size of its own block");
	return coll_check_size(group, call, group->rank, size);
}

static inline SPECIALIZED int begin(struct sluice_group *group,
				    const struct sluice_group_call *given, struct call *call)
{
	int error = coll_failure(group);
	uint64_t signature;
	const char *wrong;

	if (unlikely(error || group->offloaded))
		return error ?: -EBUSY;
	wrong = check(group, given, call);
	if (unlikely(wrong))
		return coll_fail_arguments(group, given->kind, wrong);
	signature = signature_of(group, call);
	group->repeats = call->run_ahead && signature == group->signature ? group->repeats + 1 : 0;
	group->signature = signature;
	group->paired = group->ranks == 2 && !(call->traits & ONE_WAY);
	group->calls++;
	return call->uneven ? check_own_size(group, call) : 0;
}

int coll_begin(struct sluice_group *group, const struct sluice_group_call *given, struct call *call)
{
	return begin(group, given, call);
}

static int run_alone(struct sluice_group *group, const struct call *call)
{
	if (call->traits & REDUCES && call->recv && call->bytes)
		memmove(call->recv, coll_send_block(call, 0), call->bytes);
	if (!(call->traits & REDUCES) && call->traits & HAS_BLOCKS)
		coll_copy_own(group, call, 0, SIZE_MAX, memcpy);
	return 0;
}

static inline SPECIALIZED int dispatch(struct sluice_group *group, const struct call *call,
				       enum sluice_call_kind kind)
{
	if (unlikely(group->ranks == 1))
		return run_alone(group, call);
	if (unlikely(!call->bytes) && !call->uneven && !signature_has_own_count(group->signature))
		return coll_barrier(group, 0);
	switch (kind) {
	case SLUICE_CALL_ALLREDUCE:
		if (unlikely(group->algo > SLUICE_ALGO_DIRECT))
			return coll_run_plan(group, call, group->algo);
		return coll_allreduce(group, call);
	case SLUICE_CALL_REDUCE:
		return coll_reduce(group, call);
	case SLUICE_CALL_REDUCE_SCATTER:
		return coll_reduce_scatter(group, call);
	case SLUICE_CALL_BROADCAST:
		return coll_broadcast(group, call);
	case SLUICE_CALL_ALLGATHER:
		return coll_allgather(group, call);
	case SLUICE_CALL_GATHER:
		return coll_gather(group, call);
	case SLUICE_CALL_SCATTER:
		return coll_scatter(group, call);
	case SLUICE_CALL_ALLTOALL:
		return coll_alltoall(group, call);
	default:
		return coll_scan(group, call);
	}
}

/* Only a block's receiver can tell that its size is wrong, and the others must hear of that. */
static inline SPECIALIZED bool needs_verdict(const struct sluice_group *group,
					     const struct call *call, enum sluice_call_kind kind)
{
	return call->uneven && !(group->options.flags & SLUICE_GROUP_EAGER) && group->ranks > 1 &&
	       kind != SLUICE_CALL_ALLGATHER && kind != SLUICE_CALL_REDUCE_SCATTER;
}

static inline SPECIALIZED int perform(struct sluice_group *group,
				      const struct sluice_group_call *given)
{
	enum sluice_call_kind kind = given->kind;
	bool average = coll_kinds[kind].traits & REDUCES && given->op == SLUICE_AVG;
	struct call call;
	int error = begin(group, given, &call);

	if (unlikely(error))
		return error;
	error = dispatch(group, &call, kind);
	if (call.uneven || call.bytes * group->ranks >= group->stream_from)
		coll_stream_end();
	if (!error && needs_verdict(group, &call, kind))
		error = coll_barrier(group, 0);
	if (unlikely(error))
		return error;
	coll_finish(group);
	if (average && call.recv)
		coll_divide(given->type, call.recv, call.bytes, group->ranks);
	return 0;
}

int coll_perform(struct sluice_group *group, const struct sluice_group_call *given)
{
	return perform(group, given);
}

static inline SPECIALIZED int run_with(int (*performer)(struct sluice_group *group,
							const struct sluice_group_call *given),
				       struct sluice_group *group,
				       const struct sluice_group_call *given, int64_t timeout)
{
	int error;

	if (coll_inherited(group))
		return -EPERM;
	coll_take_turn(group, timeout);
	error = performer(group, given);
	coll_pass_turn(group);
	return error;
}

static int run(struct sluice_group *group, const struct sluice_group_call *given, int64_t timeout)
{
	return run_with(coll_perform, group, given, timeout);
}

int sluice_group_run(sluice_group *group, const struct sluice_group_call *call, int64_t timeout)
{
	int error = coll_check_call(group, call);

	if (unlikely(error))
		return error;
	if (coll_is_message(call->kind))
		return coll_message_run(group, call, timeout);
	return run(group, call, timeout);
}

int coll_check_call(struct sluice_group *group, const struct sluice_group_call *call)
{
	if (coll_inherited(group))
		return -EPERM;
	if (unlikely(!call || call->size != sizeof(*call)) &&
	    sluice_check_sized(call, sizeof(*call)))
		return coll_fail_arguments(group, SLUICE_NR_CALLS, "a struct of the wrong size");
	if (unlikely((unsigned int)call->kind >= SLUICE_NR_CALLS))
		return coll_fail_arguments(group, call->kind, "an unknown kind of call");
	return 0;
}

#define CALL(kind_, ...) (&(struct sluice_group_call){ .kind = SLUICE_CALL_##kind_, __VA_ARGS__ })
#define REDUCTION(kind_, ...) \
	CALL(kind_, .send = send, .recv = recv, .count = count, .type = type, .op = op, __VA_ARGS__)

int sluice_allreduce(sluice_group *group, const void *send, void *recv, size_t count,
		     enum sluice_type type, enum sluice_op op, int64_t timeout)
{
	return run_with(perform, group, REDUCTION(ALLREDUCE), timeout);
}

int sluice_barrier(sluice_group *group, int64_t timeout)
{
	return run_with(perform, group, CALL(BARRIER), timeout);
}

int sluice_reduce(sluice_group *group, const void *send, void *recv, size_t count,
		  enum sluice_type type, enum sluice_op op, unsigned int root, int64_t timeout)
{
	return run(group, REDUCTION(REDUCE, .root = root), timeout);
}

int sluice_reduce_scatter(sluice_group *group, const void *send, void *recv, size_t count,
			  enum sluice_type type, enum sluice_op op, int64_t timeout)
{
	return run(group, REDUCTION(REDUCE_SCATTER), timeout);
}

int sluice_scan(sluice_group *group, const void *send, void *recv, size_t count,
		enum sluice_type type, enum sluice_op op, int64_t timeout)
{
	return run(group, REDUCTION(SCAN), timeout);
}

int sluice_exscan(sluice_group *group, const void *send, void *recv, size_t count,
		  enum sluice_type type, enum sluice_op op, int64_t timeout)
{
	return run(group, REDUCTION(EXSCAN), timeout);
}

int sluice_broadcast(sluice_group *group, void *buffer, size_t size, unsigned int root,
		     int64_t timeout)
{
	return run(group,
		   CALL(BROADCAST, .send = buffer, .recv = buffer, .count = size, .root = root),
		   timeout);
}

int sluice_allgather(sluice_group *group, const void *send, void *recv, size_t size,
		     int64_t timeout)
{
	return run(group, CALL(ALLGATHER, .send = send, .recv = recv, .count = size), timeout);
}

int sluice_gather(sluice_group *group, const void *send, void *recv, size_t size, unsigned int root,
		  int64_t timeout)
{
	return run(group, CALL(GATHER, .send = send, .recv = recv, .count = size, .root = root),
		   timeout);
}

int sluice_scatter(sluice_group *group, const void *send, void *recv, size_t size,
		   unsigned int root, int64_t timeout)
{
	return run(group, CALL(SCATTER, .send = send, .recv = recv, .count = size, .root = root),
		   timeout);
}

int sluice_alltoall(sluice_group *group, const void *send, void *recv, size_t size, int64_t timeout)
{
	return run(group, CALL(ALLTOALL, .send = send, .recv = recv, .count = size), timeout);
}

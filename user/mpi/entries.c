// SPDX-License-Identifier: MIT
/*
 * Defines each call of the table in each of its forms. Arguments are received as whole registers,
 * so that a call to an unknown MPI can be passed on without understanding them.
 */
#include "calls.h"
#include "comm.h"
#include "loader.h"

#define SIGNATURE(role, Name, name, count, ...)                                        \
	{ role,                                                                        \
	  { "MPI_" #Name, "MPI_" #Name "_c", "mpi_" #name "_", "mpi_" #name "_f08_" }, \
	  count,                                                                       \
	  { __VA_ARGS__ } },

const struct signature signatures[NR_ENTRIES] = { MPI_ENTRIES(SIGNATURE) };

static __always_inline char *buffer_of(mpi_word argument, enum form form,
				       const struct caller *caller)
{
	if (form >= FORM_FORTRAN && argument == caller->fortran_in_place)
		return mpi.in_place;
	return form >= FORM_FORTRAN && argument == caller->fortran_bottom ? NULL : (char *)argument;
}

static __always_inline int64_t integer_of(mpi_word argument, enum form form)
{
	if (form >= FORM_FORTRAN)
		return *(const int *)argument;
	return form == FORM_LARGE ? (int64_t)argument : (int)argument;
}

static __always_inline mpi_handle handle_of(mpi_word argument, enum form form,
					    mpi_handle (*from_fortran)(int))
{
	if (form < FORM_FORTRAN)
		return argument & mpi.handle_mask;
	return mpi.abi == ABI_MPICH ? *(const uint32_t *)argument :
				      from_fortran(*(const int *)argument);
}

static __always_inline void decode(struct mpi_call *call, enum form form, enum parameter parameter,
				   mpi_word argument, const struct caller *caller)
{
	struct buffer *side = parameter < RECV ? &call->send : &call->recv;

	if (parameter == SEND || parameter == RECV)
		side->base = buffer_of(argument, form, caller);
	else if (parameter == SEND_COUNT || parameter == RECV_COUNT)
		side->count = integer_of(argument, form);
	else if (parameter == SEND_COUNTS || parameter == RECV_COUNTS)
		side->counts = (const void *)argument;
	else if (parameter == SEND_DISPLS || parameter == RECV_DISPLS)
		side->displacements = (const void *)argument;
	else if (parameter == SEND_TYPE || parameter == RECV_TYPE)
		side->type = handle_of(argument, form, mpi.Type_f2c);
	else if (parameter == SEND_TYPES || parameter == RECV_TYPES)
		side->types = (const void *)argument;
	else if (parameter == OP)
		call->op = handle_of(argument, form, mpi.Op_f2c);
	else if (parameter == ROOT)
		call->root = (int)integer_of(argument, form);
	else
		call->comm = handle_of(argument, form, mpi.Comm_f2c);
}

/*
 * Open MPI's Fortran bindings call PMPI_ directly, and so does MPICH's barrier in mpi_f08. The
 * others come back through the C form.
 */
static __always_inline bool bypasses_c(enum entry entry, enum form form)
{
	return mpi.abi == ABI_OPEN_MPI ||
	       (mpi.abi == ABI_MPICH && entry == ENTRY_Barrier && form == FORM_F08);
}

/* Field by field: gcc clears a struct of this size by an instruction that is slow to start. */
static __always_inline void begin(struct mpi_call *call, enum entry entry, enum form form)
{
	call->start = unlikely(stats_wanted) ? sluice_now() : 0;
	call->entry = entry;
	call->form = form;
	call->send = (struct buffer){};
	call->recv = (struct buffer){};
	call->root = 0;
	call->verdict = PASS_NEVER;
	call->bytes = 0;
	call->state = NULL;
}

static __always_inline int run_collective(struct mpi_call *call, enum entry entry, enum form form,
					  const struct caller *caller, const mpi_word *arguments)
{
	const struct signature *signature = &signatures[entry];
	int code;

	if (form >= FORM_FORTRAN && !abi_fortran_is_int())
		return PASS_ON;
#pragma GCC unroll 13
	for (unsigned int i = 0; i < signature->count; i++)
		decode(call, form, signature->parameters[i], arguments[i], caller);
	code = call_run(call);
	/* mpi_f08 lets the caller leave out the error code. */
	if (form >= FORM_FORTRAN && code != PASS_ON && arguments[signature->count])
		*(int *)arguments[signature->count] = code;
	return code;
}

static __always_inline int enter(enum entry entry, enum form form, const void *return_address,
				 const mpi_word *arguments)
{
	bool session = entry == ENTRY_Session_init || entry == ENTRY_Session_finalize;
	unsigned int count = signatures[entry].count + (form >= FORM_FORTRAN);
	bool observed = signatures[entry].role == OBSERVED;
	struct caller *caller = loader_caller(return_address);
	const struct target *target = loader_target(caller, entry, form);
	struct mpi_call call;
	int code = PASS_ON;

	if (unlikely(!target->known) || (form >= FORM_FORTRAN && !bypasses_c(entry, form)) ||
	    (observed && !session && likely(!stats_wanted)))
		return entry_call(target->function, arguments, count);
	begin(&call, entry, form);
	if (!observed)
		code = run_collective(&call, entry, form, caller, arguments);
	if (code == PASS_ON)
		code = entry_call(target->function, arguments, count);
	if (session)
		comm_count_sessions(entry == ENTRY_Session_init ? 1 : -1);
	else if (unlikely(stats_wanted))
		call_account(&call);
	return code;
}

/* LIST_n(mpi_word) is a list of n parameters, and LIST_n() their names. */
#define LIST_1(type) type a1
#define LIST_2(type) LIST_1(type), type a2
#define LIST_3(type) LIST_2(type), type a3
#define LIST_4(type) LIST_3(type), type a4
#define LIST_5(type) LIST_4(type), type a5
#define LIST_6(type) LIST_5(type), type a6
#define LIST_7(type) LIST_6(type), type a7
#define LIST_8(type) LIST_7(type), type a8
#define LIST_9(type) LIST_8(type), type a9
#define LIST_10(type) LIST_9(type), type a10
#define LIST_11(type) LIST_10(type), type a11
#define LIST_12(type) LIST_11(type), type a12

/* A Fortran subroutine has no result, and its caller ignores this one. */
#define DEFINE(symbol, Name, form, parameters, ...)                           \
	__attribute__((visibility("default"))) int symbol parameters;         \
	int symbol parameters                                                 \
	{                                                                     \
		return enter(ENTRY_##Name, form, __builtin_return_address(0), \
			     (const mpi_word[]){ __VA_ARGS__ });              \
	}

/* clang-format off */
#define DEFINE_OBSERVED(Name, name, LIST)						\
	DEFINE(MPI_##Name, Name, FORM_C, (LIST(mpi_word)), LIST())				\
	DEFINE(mpi_##name##_, Name, FORM_FORTRAN, (LIST(mpi_word), mpi_word error), LIST(), error) \
	DEFINE(mpi_##name##_f08_, Name, FORM_F08, (LIST(mpi_word), mpi_word error), LIST(), error)
#define DEFINE_COLLECTIVE DEFINE_OBSERVED
#define DEFINE_COUNTED(Name, name, LIST)						\
	DEFINE_COLLECTIVE(Name, name, LIST)						\
	DEFINE(MPI_##Name##_c, Name, FORM_LARGE, (LIST(mpi_word)), LIST())
#define DEFINE_ENTRY(role, Name, name, count, ...) DEFINE_##role(Name, name, LIST_##count)

MPI_ENTRIES(DEFINE_ENTRY)
/* clang-format on */

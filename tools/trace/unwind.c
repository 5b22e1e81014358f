// SPDX-License-Identifier: MIT
#include "unwind.h"

#include <sys/user.h>

#define MAX_READS 64 /* for one frame */

#ifdef __x86_64__
#define SP(regs) ((regs)->rsp)
#define PC(regs) ((regs)->rip)
#define LINK_REGISTER(regs) ((void)(regs), 0)
#define ADDRESS_MASK UINT64_MAX

static bool set_dwarf_registers(Dwfl_Thread *thread, const struct user_regs_struct *r)
{
	const Dwarf_Word words[] = { r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi,
				     r->rbp, r->rsp, r->r8,  r->r9,  r->r10, r->r11,
				     r->r12, r->r13, r->r14, r->r15, r->rip };

	return dwfl_thread_state_registers(thread, 0, G_N_ELEMENTS(words), words);
}
#else
#define SP(regs) ((regs)->sp)
#define PC(regs) ((regs)->pc)
#define LINK_REGISTER(user) ((user)->regs[30])
#define ADDRESS_MASK address_mask()

/* The other bits may hold a signature. The CPU knows which: this is XPACLRI, or else does nothing. */
static uint64_t address_mask(void)
{
	register uint64_t address __asm__("x30") = (1ULL << 52) - 1;

	__asm__("hint #7" : "+r"(address));
	return address;
}

static bool set_dwarf_registers(Dwfl_Thread *thread, const struct user_regs_struct *regs)
{
	Dwarf_Word words[32];

	memcpy(words, regs, sizeof(words));
	words[30] &= ADDRESS_MASK;
	return dwfl_thread_state_registers(thread, 0, G_N_ELEMENTS(words), words);
}
#endif

struct unwinding {
	struct symbols *symbols;
	const struct stack_copy *copy;
	struct unwound *out;
	Dwfl *dwfl;
	int reads[MAX_READS]; /* the slots that libdw has read for the next frame */
	unsigned int nr_reads;
};

static const struct user_regs_struct *regs_of(const struct stack_copy *copy)
{
	return (const void *)copy->regs;
}

static bool read_word(const struct stack_copy *copy, uint64_t address, uint64_t *word)
{
	if (copy->size < sizeof(*word) || address - copy->start > copy->size - sizeof(*word))
		return false;
	memcpy(word, copy->bytes + (address - copy->start), sizeof(*word));
	*word &= ADDRESS_MASK;
	return true;
}

uint64_t stack_copy_slot(const struct stack_copy *copy, int slot)
{
	uint64_t word;

	if (slot == SLOT_PC)
		return PC(regs_of(copy));
	if (slot == SLOT_LINK_REGISTER)
		return LINK_REGISTER(regs_of(copy)) & ADDRESS_MASK;
	return slot >= 0 && read_word(copy, SP(regs_of(copy)) + slot * sizeof(word), &word) ? word :
											      0;
}

static pid_t next_thread(Dwfl *dwfl, void *unwinding, void **thread)
{
	if (*thread)
		return 0;
	*thread = unwinding;
	return 1;
}

static bool read_memory(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *context)
{
	struct unwinding *unwinding = context;

	if (!read_word(unwinding->copy, address, word))
		return false;
	if (unwinding->nr_reads < MAX_READS && address >= SP(regs_of(unwinding->copy)))
		unwinding->reads[unwinding->nr_reads++] = (address - SP(regs_of(unwinding->copy))) /
							  sizeof(*word);
	return true;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
	const struct user_regs_struct *regs = regs_of(((struct unwinding *)context)->copy);

	dwfl_thread_state_register_pc(thread, PC(regs));
	return set_dwarf_registers(thread, regs);
}

static int find_slot(const struct unwinding *unwinding, uint64_t pc)
{
	if (!unwinding->out->depth)
		return SLOT_PC;
	for (unsigned int i = unwinding->nr_reads; i--;)
		if (stack_copy_slot(unwinding->copy, unwinding->reads[i]) == pc)
			return unwinding->reads[i];
	return stack_copy_slot(unwinding->copy, SLOT_LINK_REGISTER) == pc ? SLOT_LINK_REGISTER :
									    SLOT_UNKNOWN;
}

/* Gives libdw each file only when a frame is in it. */
static struct place load_place(struct unwinding *unwinding, uint64_t pc)
{
	struct place place = symbols_locate(unwinding->symbols, unwinding->copy->pid, pc);

	if (place.object && !dwfl_addrmodule(unwinding->dwfl, pc))
		symbols_report(unwinding->symbols, place, pc, unwinding->dwfl);
	return place;
}

static int add_frame(Dwfl_Frame *frame, void *context)
{
	struct unwinding *unwinding = context;
	struct unwound *out = unwinding->out;
	Dwarf_Addr pc;

	if (!dwfl_frame_pc(frame, &pc, NULL))
		return DWARF_CB_ABORT;
	out->frames[out->depth].place = load_place(unwinding, pc);
	if (!out->frames[out->depth].place.object)
		return DWARF_CB_ABORT;
	out->frames[out->depth].slot = find_slot(unwinding, pc);
	unwinding->nr_reads = 0;
	return ++out->depth < MAX_STACK_DEPTH ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static int find_no_debuginfo(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
			     const char *path, const char *link, GElf_Word crc, char **found)
{
	return -1;
}

void unwind(struct symbols *symbols, const struct stack_copy *copy, struct unwound *out)
{
	static const Dwfl_Callbacks files = { .find_debuginfo = find_no_debuginfo };
	static const Dwfl_Thread_Callbacks thread = { .next_thread = next_thread,
						      .memory_read = read_memory,
						      .set_initial_registers = set_registers };
	struct unwinding unwinding = {
		.symbols = symbols, .copy = copy, .out = out, .dwfl = dwfl_begin(&files)
	};

	out->depth = 0;
	if (unwinding.dwfl && load_place(&unwinding, PC(regs_of(copy))).object &&
	    dwfl_attach_state(unwinding.dwfl, NULL, 1, &thread, &unwinding))
		dwfl_getthread_frames(unwinding.dwfl, 1, add_frame, &unwinding);
	dwfl_end(unwinding.dwfl);
}

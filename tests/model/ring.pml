/* SPDX-License-Identifier: MIT */
/*
 * The ring of kmod/shared: slots, marks, buffers, holds, the seal and waking one. Each access to a word
 * that decides something is a step. One participant may be killed, or stopped for good, at any step.
 * Left out are the hints: the bitmap, and the cursors unless CURSORS is set.
 *
 * SLOTS, PUTTERS, TAKERS, and EACH putter's messages give the size.
 * WAYS: 1 inline, 2 through buffers, 3 either.	HOLD: takers acquire and release.
 * FATE: 0 none, 1 a kill, 2 a stop.		CLOSER: the close may come at any time.
 * WAKE: 1 to have waiters sleep and be woken, and 0 to have them just see each change.
 * WAYS 0 makes a put one step and a take another, so that three can sleep in little time.
 * ONCE: a taker leaves with its first message.
 * RENDEZVOUS: a putter may take its message back.	PLANT: a fault, which the search must find.
 */
#define PROCESSES (PUTTERS + TAKERS)
#define MESSAGES (PUTTERS * EACH)
#define BUFFERS (SLOTS + PROCESSES + 1)
#define MESSAGE 0
#define ROOM 1

/* A slot's word. A mark is 1 + the process. */
#define FREE 0
#define WRITING 1
#define HOLE 2
#define INLINE 3
#define INDIRECT 4
#define WORD(lap, argument, mark, kind) ((lap) << 9 | (argument) << 6 | (mark) << 3 | (kind))
#define LAP(w) ((w) >> 9)
#define ARGUMENT(w) ((w) >> 6 & 7)
#define MARK(w) ((w) >> 3 & 7)
#define KIND(w) ((w) & 7)
#define UNMARKED(w) ((w) & ~56)
#define BECOME(w, kind, argument) WORD(LAP(w), argument, MARK(w), kind)
#define FREED(w) WORD(LAP(w) + 1, 0, MARK(w), FREE)

/* A buffer's word has the same fields, with a generation for the lap. */
#define IDLE 0
#define FILLED 1
#define COPYING 2
#define HELD 3

/* Each taker has one hold of its own, which others can take over. */
#define UNUSED 0
#define RETURNED 8

short slot[SLOTS], buffer[BUFFERS], naming[BUFFERS];
byte slot_data[SLOTS], buffer_data[BUFFERS], named_in[BUFFERS];
byte holder[TAKERS], held_buffer[TAKERS];
byte cursor[2];
bool closed;

/* An eventcount, as what it promises: whether its word is armed, by whom, and who sleeps. */
bool word_armed[2], armed[PROCESSES], asleep[PROCESSES];
#define SIDE(p) ((p) < PUTTERS)

/* For the checks only. */
byte victim = 255;
bool finished[PROCESSES], was_put[MESSAGES + 1], withdrawn[MESSAGES + 1], end_seen;
byte got[MESSAGES + 1], latest[TAKERS * PUTTERS];
hidden byte h;

inline cas(word, old, new)
{
	d_step { won = word == old; word = (won -> new : word) }
}

#if PROCESSES > 2
#define FOR_ALL(action, side) action(0, side); action(1, side); action(2, side)
#else
#define FOR_ALL(action, side) action(0, side); action(1, side)
#endif
#define ROUSE(p, side) armed[p] = armed[p] && SIDE(p) != side; asleep[p] = asleep[p] && armed[p]
#define DISARM(p, side) armed[p] = armed[p] && (SIDE(p) != side || asleep[p])

#if WAKE
inline notify_all(side)
{
	d_step { FOR_ALL(ROUSE, side) }
}

/* Wakes any one sleeper, and spoils the sleep of those who are armed but still awake. */
inline notify_one(side)
{
	atomic {
		d_step { h = word_armed[side]; word_armed[side] = false; FOR_ALL(DISARM, side) };
		if
		:: h && asleep[0] && SIDE(0) == side -> d_step { ROUSE(0, side) }
		:: h && asleep[1] && SIDE(1) == side -> d_step { ROUSE(1, side) }
#if PROCESSES > 2
		:: h && asleep[2] && SIDE(2) == side -> d_step { ROUSE(2, side) }
#endif
		:: else
		fi
	}
}

/* Called when a look has found nothing. The first time it arms, and the caller looks again. */
inline wait()
{
	atomic {
		if
		:: armed[me] -> asleep[me] = true; !asleep[me]; slept = true
		:: else -> armed[me] = true; word_armed[SIDE(me)] = true
		fi
	}
}

/* One that was woken passes the wake-up on, whatever it has done with it. */
inline end_wait(side)
{
	if
	:: atomic { slept && PLANT != 1 -> slept = false; armed[me] = false; word_armed[side] = true };
		notify_one(side)
	:: atomic { !(slept && PLANT != 1) -> armed[me] = false }
	fi
}

#else
#define notify_all(side) skip
#define notify_one(side) skip
#define end_wait(side) skip
#define wait() (AT != w || closed != was_closed || (me >= PUTTERS && \
	(ANY_HOLD(RETURNED) || (KIND(w) == WRITING && FOLLOWED) || (closed && !OUTSTANDING))))
#endif

#define AT slot[at % SLOTS]
#define NEXT slot[(at + 1) % SLOTS]
#define FOLLOWED (LAP(NEXT) == (at + 1) / SLOTS && KIND(NEXT) != FREE)
#define ANY_HOLD(state) (holder[0] == state || holder[TAKERS - 1] == state)
#define OUTSTANDING (holder[0] != UNUSED || holder[TAKERS - 1] != UNUSED)
#define BEHIND (at / SLOTS - LAP(w))

/* Leaves the position in at, and its slot's word in w. A full ring has that a lap behind. */
inline seek(side)
{
#if CURSORS
	at = cursor[side];
	do
	:: w = AT;
		if
		:: BEHIND == 1 || (BEHIND == 0 && (side == MESSAGE || KIND(w) == FREE)) -> break
		:: else -> d_step {
			at = (BEHIND -> (LAP(w) - 1) * SLOTS + at % SLOTS : at) + 1;
			cursor[side] = at
		}
		fi
	od
#else
	d_step {
		at = 0;
		do
		:: w = AT;
			if
			:: BEHIND == 1 || (BEHIND == 0 && (side == MESSAGE || KIND(w) == FREE)) -> break
			:: else -> at++
			fi
		od;
		skip
	}
#endif
}

inline pass(side)
{
#if CURSORS
	cursor[side] = at + 1
#else
	skip
#endif
}

/* sluice_slot_replace() */
inline replace(index, from, to)
{
	d_step {
		won = UNMARKED(slot[index]) == UNMARKED(from);
		slot[index] = (won -> UNMARKED(to) | MARK(slot[index]) << 3 : slot[index])
	}
}

/* sluice_ring_clear_way() for a write, and the freeing of a hole by sluice_ring_seek(). */
inline clear_way()
{
	if
	:: KIND(w) == WRITING ->
		replace(at % SLOTS, w, BECOME(w, HOLE, 0));
#if PLANT == 2
		AT = (won -> UNMARKED(AT) : AT);
#endif
		notify_one(MESSAGE)
	:: else -> cas(AT, w, FREED(w))
	fi;
	notify_one(ROOM)
}

inline unname(index, word)
{
	replace(index, word, FREED(word));
	notify_one(ROOM)
}

/* Takes the lowest idle buffer, and fills it. */
inline allocate(value)
{
	d_step {
		b = 0;
		do
		:: KIND(buffer[b]) == IDLE -> break
		:: else -> b++
		od;
		bw = WORD(LAP(buffer[b]) + (PLANT != 3), me, 0, FILLED);
		buffer[b] = bw
	}
	buffer_data[b] = value
}

inline publish()
{
	d_step { named_in[b] = at % SLOTS; naming[b] = BECOME(w, INDIRECT, b) };
	cas(AT, w, BECOME(w, INDIRECT, b))
}

#define free_buffer() buffer[b] = BECOME(buffer[b], IDLE, 0)

/* Values that no longer matter would only multiply the states. */
#define FORGET w = 0; bw = 0; at = 0; b = 0; won = false; slept = false; armed[me] = false

proctype putter(byte me)
{
	short w, bw;
	byte at, b, sent;
	bool won, slept, filled, must_buffer, was_closed;
#define VALUE (me * EACH + sent + 1)

	{
		do
		:: sent == EACH -> break
		:: d_step { sent < EACH -> w = 0; at = 0; won = false; b = (filled -> b : 0); bw = (filled -> bw : 0) };
			seek(ROOM);
			if
			:: closed ->
				if
				:: filled -> free_buffer()
				:: else
				fi;
				break
			:: !closed && BEHIND && (KIND(w) == WRITING || KIND(w) == HOLE) -> clear_way()
			:: !closed && BEHIND && KIND(w) != WRITING && KIND(w) != HOLE -> wait()
#if !WAYS
			:: atomic {
				!closed && !BEHIND ->
				cas(AT, w, BECOME(w, INLINE, 0));
				slot_data[at % SLOTS] = (won -> VALUE : slot_data[at % SLOTS])
			}
				if
				:: won -> goto done
				:: else
				fi
#endif
			:: !closed && !BEHIND && WAYS & 1 && !filled && !must_buffer && !MARK(w) ->
				cas(AT, w, WORD(LAP(w), 0, me + 1, WRITING));
				if
				:: won ->
					pass(ROOM);
					slot_data[at % SLOTS] = VALUE;
					cas(AT, WORD(LAP(w), 0, me + 1, WRITING), WORD(LAP(w), 0, 0, INLINE));
					if
					:: won -> w = WORD(LAP(w), 0, 0, INLINE); goto done
					:: else -> d_step { AT = UNMARKED(AT); must_buffer = true }
					fi
				:: else
				fi
			:: !closed && !BEHIND && !filled && (WAYS & 2 || must_buffer || MARK(w)) ->
				allocate(VALUE);
				filled = true
			:: !closed && !BEHIND && filled ->
				publish();
				if
				:: won ->
					pass(ROOM);
done:
#if PLANT == 4
					skip;
#else
					notify_one(MESSAGE);
#endif
#if RENDEZVOUS
					/* It gives up at some time: sluice_ring_end_offer(). */
					if
					:: filled ->
						cas(buffer[b], bw, BECOME(bw, COPYING, me));
						if
						:: won -> unname(at % SLOTS, naming[b]); free_buffer(); won = true
						:: else
						fi
					:: else -> cas(AT, w, FREED(w)); notify_one(ROOM)
					fi;
					withdrawn[VALUE] = won;
#endif
					d_step {
						was_put[VALUE] = !withdrawn[VALUE];
						sent++;
						filled = false;
						must_buffer = false
					}
					end_wait(ROOM)
				:: else
				fi
			fi
		od;
		finished[me] = true
	} unless { victim == me };
	d_step { FORGET; sent = 0; filled = false; must_buffer = false }
}

#define TAKER (me - PUTTERS)
#define LATEST latest[TAKER * PUTTERS + (value - 1) / EACH]

inline deliver(again)
{
	d_step {
		assert(value > 0 && (HOLD || got[value] == 0) && (again || value > LATEST));
		LATEST = (again -> LATEST : value);
		got[value]++;
		value = 0
	}
}

inline work_and_release(again)
{
	value = buffer_data[b];
	deliver(again);
	free_buffer();
	end_hold()
}

inline end_hold()
{
	holder[e] = UNUSED;
	if
	:: closed && PLANT != 5 -> notify_all(MESSAGE)
	:: else
	fi
}

inline take_indirect()
{
	atomic { b = ARGUMENT(w); bw = buffer[b] };
	if
	:: AT != w
	:: AT == w && KIND(bw) != FILLED -> unname(at % SLOTS, w)
	:: else ->
#if HOLD
		d_step { e = TAKER; holder[e] = me + 1; held_buffer[e] = b };
		hold_buffer()
#else
		cas(buffer[b], bw, BECOME(bw, COPYING, me));
		if
		:: won ->
			unname(at % SLOTS, w);
			pass(MESSAGE);
			value = buffer_data[b];
			deliver(false);
			free_buffer();
			end_wait(MESSAGE)
		:: else
		fi
#endif
	fi
}

inline hold_buffer()
{
	cas(buffer[b], bw, BECOME(bw, HELD, e));
	if
	:: won -> unname(at % SLOTS, naming[b]); pass(MESSAGE); end_wait(MESSAGE); work_and_release(false)
	:: else -> end_hold()
	fi
}

inline take_inline()
{
#if HOLD
	d_step { e = TAKER; holder[e] = me + 1 };
	allocate(slot_data[at % SLOTS]);
	publish();
	if
	:: won -> held_buffer[e] = b; hold_buffer()
	:: else -> free_buffer(); end_hold()
	fi
#else
	/* It copies first and then takes, or takes with a mark and then copies. */
	if
#if !WAYS
	:: atomic { value = slot_data[at % SLOTS]; cas(AT, w, FREED(w)) }
#else
	:: value = slot_data[at % SLOTS]; cas(AT, w, FREED(w))
	:: cas(AT, w, FREED(w) | (me + 1) << 3);
		if
		:: won -> value = slot_data[at % SLOTS]; AT = UNMARKED(AT)
		:: else
		fi
#endif
	fi;
	if
	:: won -> pass(MESSAGE); deliver(false); notify_one(ROOM); end_wait(MESSAGE)
	:: else -> value = 0
	fi
#endif
}

proctype taker(byte me)
{
	short w, bw;
	byte at, b, e, value;
	bool won, slept, was_closed;

	{
		do
		:: atomic {
			ANY_HOLD(RETURNED) ->
			e = (holder[0] == RETURNED -> 0 : TAKERS - 1);
			holder[e] = me + 1;
			b = held_buffer[e]
		}
			end_wait(MESSAGE);
			work_and_release(true)
		:: d_step { !ANY_HOLD(RETURNED) -> was_closed = closed; w = 0; bw = 0; at = 0; b = 0; e = 0; won = false };
			seek(MESSAGE);
			if
			:: KIND(w) == FREE && was_closed ->
#if PLANT == 6
				won = true;
#else
				cas(AT, w, BECOME(w, FREE, 1));
#endif
				if
				:: won && !OUTSTANDING -> break
				:: won && OUTSTANDING -> wait()
				:: else
				fi
			:: KIND(w) == HOLE || (KIND(w) == WRITING && (was_closed || FOLLOWED)) ->
				clear_way()
			:: KIND(w) == INLINE ->
				take_inline();
				if
				:: ONCE && won -> break
				:: else
				fi
			:: KIND(w) == INDIRECT -> take_indirect()
			:: else -> wait()
			fi
		od;
		finished[me] = true
	} unless { victim == me };
	d_step { FORGET; e = 0; value = 0; was_closed = false }
}

inline repair()
{
	for (e : 0 .. TAKERS - 1) {
		if
		:: holder[e] == victim + 1 ->
			b = held_buffer[e];
			if
			:: KIND(buffer[b]) == HELD && ARGUMENT(buffer[b]) == e ->
				unname(named_in[b], naming[b]);
				holder[e] = RETURNED
			:: else -> holder[e] = UNUSED
			fi
		:: else
		fi
	}
	for (e : 0 .. SLOTS - 1) {
		slot[e] = (MARK(slot[e]) == victim + 1 -> UNMARKED(slot[e]) : slot[e])
	}
	for (b : 0 .. BUFFERS - 1) {
		atomic {
			bw = buffer[b];
			if
			:: ARGUMENT(bw) == victim && KIND(bw) == COPYING ->
				unname(named_in[b], naming[b]);
				free_buffer()
			:: ARGUMENT(bw) == victim && KIND(bw) == FILLED &&
			   (!naming[b] || UNMARKED(slot[named_in[b]]) != UNMARKED(naming[b])) ->
				free_buffer()
			:: else
			fi;
			bw = 0
		}
	}
#if PLANT != 7
	notify_all(MESSAGE);
	notify_all(ROOM)
#endif
}

/*
 * With three processes the repair is one step, to keep the search small.
 * A killed sleeper leaves its queue. A stopped one may have been chosen to wake already.
 */
proctype fate()
{
	short bw;
	byte b, e;
	bool won;

end:	atomic {
#if PROCESSES > 2
		/* The two of a kind are alike, so only one of them need be the victim. */
		e = (PUTTERS > 1 -> 0 : 2);
#else
		select(e : 0 .. 1);
#endif
		victim = e; asleep[e] = false; armed[e] = false; e = 0
	};
#if FATE == 1 && PROCESSES > 2
	atomic { repair() }
#elif FATE == 1
	repair()
#endif
}

proctype closer()
{
	closed = true;
	notify_all(MESSAGE);
	notify_all(ROOM)
}

/* Only a stop needs the timer: then, and only when all else is still, everyone looks again. */
inline settle()
{
	timeout;
#if FATE == 2
	notify_all(MESSAGE);
	notify_all(ROOM);
	timeout;
#endif
}

#define TAKER_LEFT (TAKERS > 1 || victim != PUTTERS)
#define VICTIM_HOLDS (FATE == 2 && ANY_HOLD(victim + 1))

/* A plain taker may lose the one message that it had, and a killed holder have done one twice. */
inline check_deliveries()
{
	d_step {
		lost = 0;
		twice = 0;
		for (h : 1 .. MESSAGES) {
			lost = lost + (was_put[h] && got[h] == 0);
			twice = twice + (got[h] > 1 -> got[h] - 1 : 0);
			assert(!(withdrawn[h] && got[h]))
		}
		assert(!TAKER_LEFT || lost <= (victim >= PUTTERS && victim < PROCESSES &&
					       (!HOLD || VICTIM_HOLDS)));
		assert(twice <= (HOLD && FATE == 1 && victim >= PUTTERS && victim < PROCESSES))
	}
}

init
{
	byte p, lost, twice;

	atomic {
		for (p : 0 .. PUTTERS - 1) { run putter(p) }
		for (p : PUTTERS .. PROCESSES - 1) { run taker(p) }
#if FATE
		run fate();
#endif
#if CLOSER
		run closer();
#endif
	}

	/* Nobody may be left asleep who could go on. */
	settle();
	d_step {
		for (p : 0 .. PUTTERS - 1) { assert(finished[p] || victim == p || !TAKER_LEFT) }
		p = 0
	}
	check_deliveries();

#if !CLOSER
	run closer();
	settle();
#endif
	d_step {
		for (p : 0 .. PROCESSES - 1) { assert(finished[p] || victim == p || VICTIM_HOLDS) }
		for (p : 0 .. BUFFERS - 1) { assert(KIND(buffer[p]) == IDLE || FATE == 2 || !TAKER_LEFT) }
		p = 0
	}
	check_deliveries()
}

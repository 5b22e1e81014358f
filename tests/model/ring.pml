/* SPDX-License-Identifier: MIT */
/*
 * kmod/shared/ring.h, ring_life.h and eventcount.h, with one step for each access to shared memory. One
 * participant may die between any two steps, and the module then repairs the ring.
 *
 * Checked: a message is taken once at most, in its putter's order; a put that succeeded is lost only
 * with the taker that had claimed it; a put that failed is not delivered; no put succeeds that a
 * taker who saw the end should have had; and nobody is left asleep who could go on.
 *
 * Memory is sequentially consistent here: the barriers are argued for in the C.
 * Set by check.sh: SLOTS, PUTTERS, TAKERS, EACH, CLOSER, RENDEZVOUS, and a fault to PLANT.
 */
#define SEATS (PUTTERS + TAKERS + CLOSER)
#define NOBODY 99
#define MESSAGE 0
#define ROOM 1

mtype = { FREE, WRITING, OFFER, READING, FULL, HOLE, REFUSED };

typedef Slot {
	mtype kind = FREE;
	byte lap, tag, data
};

Slot slots[SLOTS];
byte cursor[2];
bool closed;

/* Bit masks of seats: those whose armed word is still the eventcount's, and those asleep. */
bool armed[2];
byte current[2], asleep[2];

byte victim = NOBODY;
bool dead;

/* Only for the checks. */
byte acknowledged, refused, taken;
bool end_seen;

#define slot slots[position % SLOTS]
#define LAP (position / SLOTS)
#define ME (1 << seat)
#define AS_SEEN (slot.kind == kind && slot.lap == lap && slot.tag == tag)
#define LOCALS byte position, lap, tag; mtype kind; bool ok, found

inline notify(side) {
	atomic {
		ok = armed[side];
		armed[side] = false;
		current[side] = 0
	}
	atomic {
		asleep[side] = (ok -> 0 : asleep[side]);
		ok = false
	}
}

inline notify_both() {
	notify(MESSAGE);
	notify(ROOM)
}

/* The first call arms the eventcount, and the caller looks again. The second sleeps. */
inline wait(side) {
	atomic {
		if
		:: !waiting -> armed[side] = true; current[side] = current[side] | ME
		:: else -> asleep[side] = asleep[side] | (current[side] & ME)
		fi;
		waiting = !waiting
	}
	!(asleep[side] & ME)
}

inline look() {
	atomic { kind = slot.kind; lap = slot.lap; tag = slot.tag }
}

inline change(new_kind, new_lap, new_tag) {
	atomic {
		ok = AS_SEEN;
		if
		:: ok -> slot.kind = new_kind; slot.lap = new_lap; slot.tag = new_tag
		:: else
		fi
	}
}

inline seek(side) {
	position = cursor[side];
	do
	:: look();
	   if
	   :: kind == HOLE && LAP - lap == side ->
		change(FREE, lap + 1, 0);
		if
		:: ok -> notify(ROOM)
		:: else
		fi
	   :: else ->
		if
		:: LAP - lap == 1 -> found = false; break
		:: LAP == lap && (side == ROOM -> kind == FREE : kind != READING) -> found = true; break
		:: else ->
			atomic {
				position = (LAP == lap -> lap : lap - 1) * SLOTS + position % SLOTS + 1;
				cursor[side] = position
			}
		fi
	   fi
	od
}

inline await_taker() {
	atomic { kind = OFFER; tag = seat; waiting = false }
	do
	:: closed || !AS_SEEN -> break
	:: true -> break /* a timeout, or a signal */
	:: !closed && AS_SEEN -> wait(ROOM)
	od;
	change(FREE, lap + 1, 0);
	if
	:: ok -> notify(ROOM); goto failed
	:: else
	fi;
	if
	:: slot.kind == REFUSED && slot.lap == lap -> goto failed
	:: else
	fi
}

inline put_all() {
	do
	:: number == (seat + 1) * EACH || closed -> break
	:: else ->
		seek(ROOM);
		if
		:: !found -> wait(ROOM)
		:: found ->
			change(WRITING, lap, seat);
			if
			:: !ok -> goto again
			:: else
			fi;
			cursor[ROOM] = position + 1;
			if
			:: closed && PLANT != 2 ->
				atomic { slot.kind = HOLE; slot.tag = 0 }
				notify_both();
				break
			:: else
			fi;
			atomic {
				assert(!end_seen || RENDEZVOUS);
				slot.data = number;
				slot.kind = (RENDEZVOUS -> OFFER : FULL);
				slot.tag = (RENDEZVOUS -> seat : 0)
			}
			if
			:: PLANT != 3 -> notify(MESSAGE)
			:: else
			fi;
#if RENDEZVOUS
			await_taker();
#endif
			atomic { acknowledged = acknowledged | 1 << number; number++; waiting = false }
			goto again;
failed:			atomic { refused = refused | 1 << number; number++; waiting = false }
		fi;
again:		atomic { position = 0; lap = 0; tag = 0; kind = 0; found = false }
	od
}

inline take_all() {
	do
	:: was_closed = closed;
	   seek(MESSAGE);
	   if
	   :: found && kind == OFFER && was_closed -> change(REFUSED, lap, 0)
	   :: found && (kind == FULL || (kind == OFFER && !was_closed)) ->
		atomic {
			change(READING, lap, seat);
			if
			:: ok ->
				assert(!end_seen);
				assert(!(taken & 1 << slot.data));
				/* Nothing later of the same putter's has gone before it. */
				assert((taken >> slot.data) % (1 << (EACH - slot.data % EACH)) == 0);
				taken = taken | 1 << slot.data
			:: else
			fi
		}
		if
		:: ok ->
			cursor[MESSAGE] = position + 1;
			atomic { slot.kind = FREE; slot.lap++; slot.tag = 0; slot.data = 0; waiting = false }
			notify(ROOM)
		:: else
		fi
	   :: else ->
		if
		:: was_closed && !(found && kind == WRITING) -> end_seen = true; break
		:: else -> wait(MESSAGE)
		fi
	   fi;
	   atomic { position = 0; lap = 0; tag = 0; kind = 0; found = false; was_closed = false }
	od
}

#define MORTAL(body) { body } unless { atomic { victim == seat; dead = true } }

proctype putter(byte seat) {
	LOCALS;
	byte number = seat * EACH;
	bool waiting;

	MORTAL(put_all())
}

proctype taker(byte seat) {
	LOCALS;
	bool waiting, was_closed;

	MORTAL(take_all())
}

proctype closer(byte seat) {
	bool ok;

	MORTAL(closed = true; notify_both())
}

proctype death_and_repair() {
	LOCALS;

	atomic { select(tag : 0 .. SEATS - 1); victim = tag }
	atomic {
		dead;
		asleep[MESSAGE] = asleep[MESSAGE] & ~(1 << victim);
		asleep[ROOM] = asleep[ROOM] & ~(1 << victim)
	}
	for (position : 0 .. SLOTS - 1) {
		look();
		if
		:: tag == victim && kind == READING -> change(FREE, lap + 1, 0)
		:: tag == victim && (kind == WRITING || kind == OFFER) -> change(HOLE, lap, 0)
		:: else
		fi
	}
	armed[MESSAGE] = armed[MESSAGE] || PLANT != 1;
	notify(MESSAGE);
	armed[ROOM] = armed[ROOM] || PLANT != 1;
	notify(ROOM)
}

init {
	byte seat, buffered;

	atomic {
		for (seat : 0 .. SEATS - 1) {
			if
			:: seat < PUTTERS -> run putter(seat)
			:: seat >= PUTTERS && seat < PUTTERS + TAKERS -> run taker(seat)
			:: else -> run closer(seat)
			fi
		}
		if
		:: run death_and_repair()
		:: skip
		fi
	}

	/* Nobody can move. */
	timeout;
	atomic {
		for (seat : 0 .. SLOTS - 1) {
			assert(slots[seat].kind != WRITING && slots[seat].kind != READING);
			if
			:: slots[seat].kind == FULL || slots[seat].kind == OFFER ->
				buffered = buffered | 1 << slots[seat].data
			:: else
			fi
		}
		assert((acknowledged & ~(taken | buffered)) == 0);
		assert((refused & taken) == 0);
		assert(!end_seen || !buffered);
		assert(!asleep[MESSAGE] || (!closed && !buffered));
		assert(!asleep[ROOM] || (!closed && buffered))
	}
}

# SPDX-License-Identifier: MIT
# Plants faults in kmod/shared/ring*.h. tests/chan/planted.sh shows that each is caught.

# Whoever steps over a put forgets that its putter may still write.
/^static inline void sluice_ring_void/,/^}/ s/^\tsluice_add64(&ring->header->holes, 1);/\tif (planted("mark")) sluice_slot_unmark(claim->slot);\n&/

# Nobody steps over a put.
s/^\t\tif (sluice_slot_changes_soon(claim))/\t\tif (planted("step")) return false;\n&/

# A holder records its buffer only after it has taken it.
/^static inline bool sluice_hold_take_buffer/,/^}/ {
	s/^\tsluice_store(&claim->hold->buffer, claim->id);/\tif (!planted("late"))&/
	s/^\treturn true;/\tsluice_store(\&claim->hold->buffer, claim->id);\n&/
}

# A repair drops what the dead held.
s/^\t\tsluice_hold_return(ring, claim, true);/\t\tif (planted("drop")) sluice_hold_release(ring, claim); else&/

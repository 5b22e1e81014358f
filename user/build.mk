# SPDX-License-Identifier: MIT

LIB_SOURCES := $(filter-out user/mpi/% user/examples/% user/python/%,$(call sources,user))
# Without liburing, a folder's no_uring.c takes the place of its files that include liburing.h.
LIB_SOURCES := $(filter-out $(if $(URING),%/no_uring.c, \
	$(shell grep -l '<liburing.h>' $(LIB_SOURCES))),$(LIB_SOURCES))
LIB_OBJECTS := $(call objects,$(LIB_SOURCES))
EXAMPLES := $(patsubst user/%.c,$(B)/%,$(wildcard user/examples/*.c))
SONAME := libsluice.so.0
ALL += $(EXAMPLES)
LIBRARIES += $(B)/public/libsluice.a

$(B)/obj/user/%: INCLUDES += -Iuser -Ikmod
$(B)/obj/user/%: FLAGS += -fPIC -fvisibility=hidden -fno-semantic-interposition

$(B)/libsluice.a $(B)/libsluice.so: $(call setting,library,$(LIB_SOURCES))

$(B)/libsluice.a: $(LIB_OBJECTS)
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $(LIB_OBJECTS)

# The archive to install. Hidden names would still clash with a program's own, so they get a prefix.
$(B)/public/libsluice.a: $(B)/libsluice.a
	$(call say,OBJCOPY)
	$(Q)nm -gP --defined-only $< | \
		awk 'NF > 1 && /^[a-z]/ && !/^sluice_/ { print $$1, "sluice__" $$1 }' >$@.names
	$(Q)objcopy --redefine-syms=$@.names $< $@

# Never unloaded: the library's own threads and fork handlers may outlive a dlclose().
$(B)/libsluice.so: private LINK := -shared -Wl,-soname,$(SONAME),-z,nodelete,-Bsymbolic-functions \
	-Wl,--exclude-libs,ALL,--version-script=user/libsluice.map
$(B)/libsluice.so: $(LIB_OBJECTS) user/libsluice.map
	$(link)
	$(Q)ln -sf $(@F) $(B)/$(SONAME)

$(B)/examples/%: $(B)/obj/user/examples/%.o $(B)/libsluice.a
	$(link)

# checkpatch takes every macro for an expression, and this one is a storage class.
$(B)/obj/user/os/util.h.style: checkpatch += --ignore COMPLEX_MACRO

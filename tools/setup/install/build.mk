# SPDX-License-Identifier: MIT
#
#   install-user    the library and the MPI drop-ins: what `make user` builds
#   install         that, the command, and its manual
#   install-module  the module's source, for DKMS, and who may use it
#
# The command finds ../libexec/sluice from where it lies, so those two folders go together.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
prefix = $(DESTDIR)$(PREFIX)
libdir = $(DESTDIR)$(LIBDIR)
libexec = $(prefix)/libexec/sluice
module_tree = $(DESTDIR)/usr/src/sluice-$(VERSION)

PACKAGES_manual := help2man
PACKAGES_deb := build-essential debhelper dh-dkms git lintian

PROGRAMS = $(B)/sluice $(filter $(B)/libexec/sluice-%,$(ALL))
drop_ins = $(filter $(B)/libsluice-%.so,$1)

# $(call put,FOLDER,FILES[,MODE])
put = install -D -m $(or $3,644) -t '$1' $2
# $(call fill,TEMPLATE,FILE)
fill = sed 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@VERSION@|$(VERSION)|; s|@URING@|$(URING)|' $1 | \
	install -D -m 644 /dev/stdin '$2'

$(B)/man: tools/setup/install/manual $$(PROGRAMS) | need-manual
	$(call say,MAN)
	$(Q)rm -rf $@ $@.new && $< $(B)/sluice $@.new && mv $@.new $@

.PHONY: installable install install-user install-module deb
installable: $$(LIBRARIES) $$(call drop_ins,$$(ALL)) $(B)/man

# The loader finds a drop-in by its bare name in LIBDIR, and the command finds it in libexec.
define install_library
$(call put,$(libdir),$(B)/public/libsluice.a)
install -m 644 $(B)/libsluice.so '$(libdir)/libsluice.so.$(VERSION)'
ln -sf libsluice.so.$(VERSION) '$(libdir)/$(SONAME)'
ln -sf $(SONAME) '$(libdir)/libsluice.so'
$(call fill,tools/setup/install/sluice.pc.in,$(libdir)/pkgconfig/sluice.pc)
$(call put,$(prefix)/include,user/include/sluice.h)
$(call put,$(prefix)/include/sluice,$(wildcard user/include/sluice/*.h))
for file in $(notdir $(call drop_ins,$1)); do \
	$(call put,$(libexec),$(B)/$$file) && ln -sfr '$(libexec)'/$$file '$(libdir)' || exit; \
done
for file in $(DROP_IN_LINKS); do ln -sf libsluice-mpi.so '$(libdir)'/$$file || exit; done
$(if $(DESTDIR),,[ ! -w /etc/ld.so.cache ] || ldconfig)
endef

install-user: $$(LIBRARIES)
	$(call install_library,$(LIBRARIES))

install: installable
	$(call install_library,$(ALL))
	$(call put,$(prefix)/bin,$(B)/sluice,755)
	$(call put,$(libexec),$(filter-out $(B)/sluice,$(PROGRAMS)),755)
	$(call put,$(prefix)/share/man/man1,$(B)/man/*.1)
	for file in $(wildcard README.md docs/*.md docs/img/*); do \
		install -D -m 644 $$file '$(prefix)/share/doc/sluice'/$$file || exit; \
	done
	install -D -m 644 tools/setup/install/completion '$(prefix)/share/bash-completion/completions/sluice'

install-module:
	for file in $(filter-out %.mk,$(MODULE_SOURCES)); do \
		install -D -m 644 $$file '$(module_tree)'/$$file || exit; \
	done
	$(call fill,tools/setup/install/dkms.conf.in,$(module_tree)/dkms.conf)
	$(call put,$(DESTDIR)/lib/udev/rules.d,tools/setup/install/60-sluice.rules)
	echo sluice | install -D -m 644 /dev/stdin '$(DESTDIR)/usr/lib/modules-load.d/sluice.conf'

# dpkg-buildpackage cleans the tree and writes above it, so it is given a copy.
deb: | need-deb need-build need-manual
	rm -rf $(B)/deb && mkdir -p $(B)/deb/sluice
	git ls-files -zco --exclude-standard | tar -c --null -T - | tar -xC $(B)/deb/sluice
	cd $(B)/deb/sluice && env -u MAKEFLAGS -u B DEB_BUILD_OPTIONS=noautodbgsym \
		dpkg-buildpackage --build=binary --no-sign
	lintian --fail-on error,warning $(B)/deb/*.changes

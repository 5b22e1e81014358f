# SPDX-License-Identifier: MIT
#
#   install-user    the library, the MPI drop-in and the command: what `make user` builds
#   install         that, the other subcommands, and the manual
#   install-module  the module's source, for DKMS, and who may use it
#
# The command finds ../libexec/sluice from where it lies, so those two folders go together.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
prefix = $(DESTDIR)$(PREFIX)
libdir = $(DESTDIR)$(LIBDIR)
libexec = $(prefix)/libexec/sluice
module_tree = $(DESTDIR)/usr/src/sluice-$(VERSION)

PACKAGES_manual := help2man doxygen doxygen2man
PACKAGES_deb := build-essential debhelper dh-dkms dh-python git lintian python3-dev

PROGRAMS = $(filter $(B)/sluice $(B)/libexec/sluice-%,$(ALL))
INSTALLABLE = $(LIBRARIES) $(PROGRAMS) $(B)/man1 $(B)/man3
PUBLIC_HEADERS := $(wildcard user/include/sluice/*.h)

# $(call put,FOLDER,FILES[,MODE])
put = install -D -m $(or $3,644) -t '$1' $2
# $(call fill,TEMPLATE,FILE)
fill = sed 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@VERSION@|$(VERSION)|; s|@URING@|$(URING)|' $1 | \
	install -D -m 644 /dev/stdin '$2'

$(B)/man1: tools/setup/install/command-pages $$(call buildable,$$(PROGRAMS)) | need-manual
	$(call say,MAN)
	$(Q)rm -rf $@ $@.new && $< $(B)/sluice $@.new && mv $@.new $@

$(B)/man3: tools/setup/install/library-pages user/include/sluice.h $(PUBLIC_HEADERS) \
		tools/setup/install/doxygen-filter | need-manual
	$(call say,MAN)
	$(Q)rm -rf $@ $@.new && $< $(VERSION) $@.new $(filter %.h,$^) && mv $@.new $@

.PHONY: installable install install-user install-module deb
installable: $$(call buildable,$$(INSTALLABLE))
	$(call report_left_out,$(INSTALLABLE))

# The loader finds the drop-in by its bare name in LIBDIR, and the command finds it in libexec.
define install_library
$(call put,$(libdir),$(B)/public/libsluice.a)
install -m 644 $(B)/libsluice.so '$(libdir)/libsluice.so.$(VERSION)'
ln -sf libsluice.so.$(VERSION) '$(libdir)/$(SONAME)'
ln -sf $(SONAME) '$(libdir)/libsluice.so'
$(call fill,tools/setup/install/sluice.pc.in,$(libdir)/pkgconfig/sluice.pc)
$(call put,$(prefix)/include,user/include/sluice.h)
$(call put,$(prefix)/include/sluice,$(PUBLIC_HEADERS))
$(call put,$(prefix)/include/sluice/uapi,$(wildcard kmod/uapi/*.h))
$(call put,$(libexec),$(DROP_IN))
ln -sfr '$(libexec)/$(notdir $(DROP_IN))' '$(libdir)'
for file in $(DROP_IN_LINKS); do ln -sf $(notdir $(DROP_IN)) '$(libdir)'/$$file || exit; done
$(if $(DESTDIR),,[ ! -w /etc/ld.so.cache ] || ldconfig)
endef

# $(call install_command,PROGRAMS)
define install_command
$(call put,$(prefix)/bin,$(B)/sluice,755)
$(call put,$(libexec),$(filter $(B)/libexec/%,$1),755)
install -D -m 644 tools/setup/install/completion '$(prefix)/share/bash-completion/completions/sluice'
endef

install-user: user
	$(install_library)
	$(if $(call buildable,sluice),$(call install_command,$(USER_PARTS)))

install: installable
	$(install_library)
	$(if $(call buildable,sluice),$(call install_command,$(call buildable,$(PROGRAMS))))
	for section in $(call buildable,man1 man3); do \
		$(call put,$(prefix)/share/man/'$$section',$(B)/$$section/*) || exit; \
	done
	for file in $(wildcard README.md docs/*.md docs/*/*); do \
		install -D -m 644 $$file '$(prefix)/share/doc/sluice'/$$file || exit; \
	done

install-module:
	for file in $(filter-out %.mk,$(MODULE_SOURCES)); do \
		install -D -m 644 $$file '$(module_tree)'/$$file || exit; \
	done
	$(call fill,tools/setup/install/dkms.conf.in,$(module_tree)/dkms.conf)
	$(call put,$(DESTDIR)/lib/udev/rules.d,tools/setup/install/60-sluice.rules)
	echo sluice | install -D -m 644 /dev/stdin '$(DESTDIR)/usr/lib/modules-load.d/sluice.conf'
	install -D -m 644 tools/setup/install/tmpfiles.conf '$(DESTDIR)/usr/lib/tmpfiles.d/sluice.conf'

# dpkg-buildpackage cleans the tree and writes above it, so it is given a copy.
deb: | need-deb need-build need-manual
	rm -rf $(B)/deb && mkdir -p $(B)/deb/sluice
	git ls-files -zco --exclude-standard | tar -c --null -T - | tar -xC $(B)/deb/sluice
	cd $(B)/deb/sluice && env -u MAKEFLAGS -u B DEB_BUILD_OPTIONS=noautodbgsym \
		dpkg-buildpackage --build=binary --no-sign
	lintian --fail-on error,warning $(B)/deb/*.changes

# SPDX-License-Identifier: GPL-2.0
# Installing and packaging. Included by the Makefile.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
MANDIR ?= $(PREFIX)/share/man
UDEVDIR ?= $(PREFIX)/lib/udev
UNITDIR ?= $(PREFIX)/lib/systemd/system

HEADERS := userlib/libsplitstack.h $(filter-out %_spin.h,$(wildcard uapi/*.h))
COMMAND_PAGES := $(wildcard Documentation/man/*.1)
LIBRARY_CALLS := $(shell sed -n 's/^\s*\(splitstack_\w*\);/\1/p' $(LIB_MAP))
LIBRARY_FILE := libsplitstack.so.$(VERSION)
MODULE_SOURCES := Kbuild kmod uapi
PACKAGE_SOURCES := $(MODULE_SOURCES) Makefile README.md Documentation debian dist examples \
	scripts selftests tools userlib

# The module's release: KVER may be a series, and KDIR overrides it.
built_release = $(patsubst %/splitstack.ko,%,$(shell readlink $(O)/splitstack.ko))
module_file = $(DESTDIR)/lib/modules/$(1)/updates/splitstack.ko

# A staged or private installation leaves the system alone.
on_system = $(if $(DESTDIR)$(filter-out 0,$(shell id -u)),:,PATH="$$PATH:/usr/sbin:/sbin")

# Each file is named once: $(put), $(put_program), $(link) and $(fill)
# either install it or remove it.
define user_files
	$(foreach file,$(TOOLS),$(call put_program,$(file),$(BINDIR)/$(notdir $(file))))
	$(call put,$(O)/$(SONAME),$(LIBDIR)/$(LIBRARY_FILE))
	$(call link,$(LIBRARY_FILE),$(LIBDIR)/$(SONAME))
	$(call link,$(SONAME),$(LIBDIR)/libsplitstack.so)
	$(call fill,dist/splitstack.pc.in,$(LIBDIR)/pkgconfig/splitstack.pc)
	$(foreach file,$(HEADERS),$(call put,$(file),$(INCLUDEDIR)/$(notdir $(file))))
	$(foreach file,$(COMMAND_PAGES),$(call put,$(file),$(MANDIR)/man1/$(notdir $(file))))
	$(call put,Documentation/man/libsplitstack.3,$(MANDIR)/man3/libsplitstack.3)
	$(foreach name,$(LIBRARY_CALLS),$(call link,libsplitstack.3,$(MANDIR)/man3/$(name).3))
	$(call put,dist/completion.sh,$(PREFIX)/share/bash-completion/completions/splitstack)
	$(call put,dist/splitstack.rules,$(UDEVDIR)/rules.d/70-splitstack.rules)
	$(call fill,dist/splitstack-attach@.service.in,$(UNITDIR)/splitstack-attach@.service)
	$(call fill,dist/splitstack-metrics.service.in,$(UNITDIR)/splitstack-metrics.service)
	$(call fill,dist/splitstack-metrics.timer,$(UNITDIR)/splitstack-metrics.timer)
	$(call put,dist/alerts.yml,$(PREFIX)/share/splitstack/alerts.yml)
	$(call put,dist/modules-load.conf,$(PREFIX)/lib/modules-load.d/splitstack.conf)
endef

define newline


endef

put = $(Q)install -D -m 644 $(1) "$(DESTDIR)$(2)"$(newline)
put_program = $(Q)install -D $(1) "$(DESTDIR)$(2)"$(newline)
link = $(Q)ln -sf $(1) "$(DESTDIR)$(2)"$(newline)
fill = $(Q)sed -e '/SPDX/d' $(foreach name,VERSION BINDIR LIBDIR INCLUDEDIR,-e "s|@$(name)@|$($(name))|") \
	$(1) | install -D -m 644 /dev/stdin "$(DESTDIR)$(2)"$(newline)
uninstall: put = $(Q)rm -f "$(DESTDIR)$(2)"$(newline)
uninstall: put_program = $(put)
uninstall: link = $(put)
uninstall: fill = $(put)

.PHONY: install install-user install-module install-dkms uninstall deb FORCE

install: install-module install-user

# udev looks the group up when it reads the rule, so the group comes first.
install-user: $(LIB) $(TOOLS)
	$(Q)$(on_system) groupadd --force --system splitstack
	$(user_files)
	$(Q)$(on_system) ldconfig

install-module: module
	$(Q)install -D -m 644 $(O)/splitstack.ko "$(call module_file,$(built_release))"
	$(Q)$(on_system) depmod $(built_release)

install-dkms:
	$(call fill,dist/dkms.conf.in,/usr/src/splitstack-$(VERSION)/dkms.conf)
	$(Q)cp -r $(MODULE_SOURCES) "$(DESTDIR)/usr/src/splitstack-$(VERSION)"

# The module goes from every kernel that has it. The group stays: files may belong to it.
uninstall:
	$(user_files)
	$(Q)rm -df "$(DESTDIR)$(PREFIX)/share/splitstack"
	$(Q)$(on_system) ldconfig
	$(Q)for file in "$(DESTDIR)"/lib/modules/*/updates/splitstack.ko; do \
		[ ! -e "$$file" ] || { rm "$$file" && \
		$(on_system) depmod "$$(basename "$${file%/updates/*}")"; } || exit; \
	done

# The command finds the library by a relative path, so an installed tree can be moved.
INSTALLED_LIBRARY := $(shell realpath -ms --relative-to="$(BINDIR)" "$(LIBDIR)")/$(SONAME)
$(O)/obj/tools/preload.o: private PART_CFLAGS := -DINSTALLED_LIBRARY='"$(INSTALLED_LIBRARY)"'
$(O)/obj/tools/preload.o: $(O)/obj/installed-library

$(O)/obj/installed-library: FORCE
	@mkdir -p $(@D)
	@echo '$(INSTALLED_LIBRARY)' | cmp -s - $@ || echo '$(INSTALLED_LIBRARY)' >$@

# dpkg-buildpackage writes into its source tree and the directory above, so it gets a copy.
deb:
	$(Q)scripts/install-packages build deb
	$(Q)rm -rf $(O)/deb && mkdir -p $(O)/deb/source
	$(Q)cp -r $(PACKAGE_SOURCES) $(O)/deb/source
	$(Q)cd $(O)/deb/source && env -u MAKEFLAGS -u SPLITSTACK_BUILD -u O \
		DEB_BUILD_OPTIONS=noautodbgsym dpkg-buildpackage -b -uc
	$(Q)rm -rf $(O)/deb/source

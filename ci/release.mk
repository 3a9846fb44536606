# Installing and packaging.

.PHONY: install install-completion deb dist

ZSH_FOLDER := site-functions
# The package's files are laid out here, and the package is written beside them.
DEB := $(BUILD)/deb

# The three shells' completion scripts share one list of the values that options take.
COMPLETIONS := $(addprefix $(BUILD)/completion/muster.,bash zsh fish)
$(BUILD)/completion/%: ci/completion/% ci/completion/choices
	@mkdir -p $(@D)
	@sed -e '/^@CHOICES@$$/{r ci/completion/choices' -e 'd;}' $< >$@

# Other launchers' names go in a directory of their own, so that installing muster shadows nothing.
install: $(BUILD)/muster $(BUILD)/copyright install-completion
	install -D -m 755 $< "$(DESTDIR)$(PREFIX)/bin/muster"
	ln -sf muster "$(DESTDIR)$(PREFIX)/bin/musterd"
	ln -sf muster "$(DESTDIR)$(PREFIX)/bin/muster-rank"
	install -d "$(DESTDIR)$(PREFIX)/lib/muster/bin"
	for name in mpirun mpiexec mpiexec.hydra mpirun_rsh torchrun; do \
	    ln -sf ../../../bin/muster "$(DESTDIR)$(PREFIX)/lib/muster/bin/$$name"; done
	install -D -m 644 docs/muster.1 "$(DESTDIR)$(PREFIX)/share/man/man1/muster.1"
	install -D -m 644 $(BUILD)/copyright "$(DESTDIR)$(PREFIX)/share/doc/muster/copyright"

install-completion: $(COMPLETIONS)
	install -D -m 644 $(BUILD)/completion/muster.bash "$(DESTDIR)$(PREFIX)/share/bash-completion/completions/muster"
	install -D -m 644 $(BUILD)/completion/muster.zsh "$(DESTDIR)$(PREFIX)/share/zsh/$(ZSH_FOLDER)/_muster"
	install -D -m 644 $(BUILD)/completion/muster.fish "$(DESTDIR)$(PREFIX)/share/fish/vendor_completions.d/muster.fish"

# dpkg-deb gives the package and its files the commit's date, so that a commit has one package.
deb: export SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || echo 0)
deb: $(BUILD)/muster $(BUILD)/copyright $(COMPLETIONS)
	rm -rf $(DEB)
	@$(MAKE) --no-print-directory install DESTDIR=$(DEB) PREFIX=/usr ZSH_FOLDER=vendor-completions
	gzip -9n $(DEB)/usr/share/man/man1/muster.1
	install -d -m 755 $(DEB)/DEBIAN
	printf '%s\n' 'Package: muster' 'Version: $(VERSION)' 'Section: net' 'Priority: optional' \
	    'Architecture: $(subst x86_64,amd64,$(subst aarch64,arm64,$(ARCH)))' 'Maintainer: The muster project' \
	    'Description: launcher for MPI and other parallel jobs, in one static file' \
	    >$(DEB)/DEBIAN/control
	chmod 644 $(DEB)/DEBIAN/control
	dpkg-deb --root-owner-group --build $(DEB) $(dir $(DEB))

DIST_ARCHES := x86_64 aarch64

dist: $(DIST_ARCHES:%=dist-%)
	cd $(BUILD)/dist && sha256sum muster-$(VERSION)-* >SHA256SUMS

dist-%:
	@$(MAKE) --no-print-directory -s ARCH=$* BUILD=$(BUILD)/$* >/dev/null
	@install -D -m 755 $(BUILD)/$*/muster $(BUILD)/dist/muster-$(VERSION)-$*
	@install -D -m 644 $(BUILD)/$*/muster.debug $(BUILD)/dist/muster-$(VERSION)-$*.debug
	@install -D -m 644 $(BUILD)/$*/copyright $(BUILD)/dist/muster-$(VERSION)-$*.copyright

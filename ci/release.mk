# Installing and packaging.

.PHONY: install deb dist

# Other launchers' names go in a directory of their own, so that installing muster shadows nothing.
install: $(BUILD)/muster
	install -D -m 755 $< "$(DESTDIR)$(PREFIX)/bin/muster"
	ln -sf muster "$(DESTDIR)$(PREFIX)/bin/musterd"
	ln -sf muster "$(DESTDIR)$(PREFIX)/bin/muster-rank"
	install -d "$(DESTDIR)$(PREFIX)/lib/muster/bin"
	for name in mpirun mpiexec mpiexec.hydra mpirun_rsh torchrun; do \
	    ln -sf ../../../bin/muster "$(DESTDIR)$(PREFIX)/lib/muster/bin/$$name"; done
	install -D -m 644 docs/muster.1 "$(DESTDIR)$(PREFIX)/share/man/man1/muster.1"
	install -D -m 644 ci/completion.bash "$(DESTDIR)$(PREFIX)/share/bash-completion/completions/muster"

deb: $(BUILD)/muster
	rm -rf $(BUILD)/deb
	@$(MAKE) --no-print-directory install DESTDIR=$(BUILD)/deb PREFIX=/usr
	gzip -9n $(BUILD)/deb/usr/share/man/man1/muster.1
	install -d -m 755 $(BUILD)/deb/DEBIAN
	printf '%s\n' 'Package: muster' 'Version: $(VERSION)' 'Section: net' 'Priority: optional' \
	    'Architecture: $(subst x86_64,amd64,$(subst aarch64,arm64,$(ARCH)))' 'Maintainer: The muster project' \
	    'Description: launcher for MPI and other parallel jobs, in one static file' \
	    >$(BUILD)/deb/DEBIAN/control
	dpkg-deb --root-owner-group --build $(BUILD)/deb $(BUILD)

DIST_ARCHES := x86_64 aarch64

dist: $(DIST_ARCHES:%=dist-%)
	cd $(BUILD)/dist && sha256sum muster-$(VERSION)-* >SHA256SUMS

dist-%:
	@$(MAKE) --no-print-directory -s ARCH=$* BUILD=$(BUILD)/$* >/dev/null
	@install -D -m 755 $(BUILD)/$*/muster $(BUILD)/dist/muster-$(VERSION)-$*
	@install -D -m 644 $(BUILD)/$*/muster.debug $(BUILD)/dist/muster-$(VERSION)-$*.debug

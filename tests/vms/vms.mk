# The tests on real kernels, in emulated machines. e2e-vms-quick leaves out those that are marked slow.

.PHONY: e2e-vms e2e-vms-quick vms-parts finalize-race

GUESTS := $(CACHE)/guests
VMS    := MUSTER_CONDA=$(CONDA) TEST_PATIENCE=300 tests/cluster/vms -s $(CURDIR) $(GUESTS) --
VMS_SUITE = $(VMS) $(PYTHON) -B -m pytest -p no:cacheprovider -c $(CURDIR)/tests/pytest.ini -q --timeout 1200 \
            -o 'pythonpath=$(CURDIR)/tests/e2e' --junitxml=$(abspath $(BUILD))/results/$@.xml $(CURDIR)/tests/vms $(ARGS)

$(GUESTS)/%:
	tests/vms/unpack-guest $* $@

$(BUILD)/programs/late_disconnect.so: tests/programs/late_disconnect.c
	@mkdir -p $(@D)
	gcc -O2 -D_GNU_SOURCE -shared -fPIC -o $@ $<

vms-parts:
	@ci/packages build demo test slow
	@$(PARALLEL) $(BUILD)/muster $(BUILD)/programs/actor $(BUILD)/mpi/openmpi4 $(GUESTS)/amd64

e2e-vms-quick: vms-parts
	$(VMS_SUITE) -m 'not slow'

e2e-vms: vms-parts conda
	@$(PARALLEL) conda-programs $(BUILD)/programs/late_disconnect.so dist-aarch64 $(GUESTS)/arm64
	$(VMS_SUITE)

# Counts how often MPICH 5 hangs in MPI_Finalize over RDMA, under muster and under Hydra.
FINALIZE_JOBS ?= 100
finalize-race: vms-parts conda
	@$(PARALLEL) $(BUILD)/mpi/mpich5
	PYTHONPATH=$(CURDIR)/tests/e2e $(VMS) $(PYTHON) -B $(CURDIR)/tests/vms/finalize_race.py $(FINALIZE_JOBS)

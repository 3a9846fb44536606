# Tests, linters and benchmarks. Each entry point installs what it lacks before it builds anything.

.PHONY: demo test test-all test-slow slow-parts unit e2e e2e-large e2e-verbose e2e-slow \
        e2e-slurm e2e-gridengine e2e-containers lint fuzz chaos culprits simulate simulate-sick bench conda

PYTHON   := /usr/bin/python3
CONDA    := $(CACHE)/conda
TESTBED  := MUSTER_CONDA=$(CONDA) tests/cluster/testbed
PYTEST   := $(PYTHON) -B -m pytest -p no:cacheprovider -c tests/pytest.ini -q
RELEASED := $(CACHE)/released-474f2e1/muster
PARALLEL := $(MAKE) --no-print-directory -j$(shell nproc)

demo:
	@ci/packages build demo
	@$(PARALLEL) $(BUILD)/muster $(BUILD)/examples/solver $(BUILD)/examples/deadlock
	@PATH=$(abspath $(BUILD)):$$PATH docs/examples/demo.sh $(abspath $(BUILD))/examples

$(BUILD)/examples/%: docs/examples/%.c
	@mkdir -p $(@D)
	mpicc.openmpi -g -O1 -o $@ $<

test:
	@ci/packages build demo test
	@$(PARALLEL) test-programs
	@$(MAKE) --no-print-directory unit e2e

test-all: test test-slow

test-slow: slow-parts
	@$(PARALLEL) test-programs
	@$(MAKE) --no-print-directory -k e2e-slow e2e-slurm e2e-gridengine e2e-containers

slow-parts: conda
	@ci/packages build demo test slow
	@$(PARALLEL) conda-programs dist $(CACHE)/slurm-trixie/complete $(CACHE)/base.tar $(RELEASED)

unit: $(BUILD)/unit $(BUILD)/test-cert.pem
	@mkdir -p $(BUILD)/results
	$(BUILD)/unit >$(BUILD)/results/unit.log 2>&1 || { cat $(BUILD)/results/unit.log; false; }
	@echo "unit: $$(grep -c ' OK ]' $(BUILD)/results/unit.log) passed, 0 failed"

SUITE = $(PYTEST) --junitxml=$(BUILD)/results/$@.xml $(ARGS)
QUICK := not (slow or slurm or gridengine or containers)
SMALL_CLUSTER := $(TESTBED) -n 8 --ssh 4 --memory 2048
LARGE_CLUSTER := $(TESTBED) -n 70 --memory 2048
# ARGS may select tests for only one of the two clusters. In the other, pytest then exits with 5.
MAY_SELECT_NONE = $(if $(ARGS),|| [ $$? = 5 ])

# The tests mostly wait, so three small clusters run a third of them each, unless ARGS picks some.
e2e: $(BUILD)/muster
	@$(MAKE) --no-print-directory -k -O -j4 e2e-large $(addprefix e2e-part-,$(if $(ARGS),1of1,1of3 2of3 3of3))
e2e-part-%:
	TEST_PART=$* $(SMALL_CLUSTER) -- $(SUITE) -m '$(QUICK) and not large' tests/e2e $(MAY_SELECT_NONE)
e2e-large:
	$(LARGE_CLUSTER) -- $(SUITE) -m large tests/e2e $(MAY_SELECT_NONE)
# -v adds the same few kinds of line to every job, so a sample of the tests is enough.
VERBOSE_PART ?= 1of5
e2e-verbose:
	TEST_VERBOSE=1 TEST_PART=$(VERBOSE_PART) $(SMALL_CLUSTER) -- $(SUITE) -m '$(QUICK) and not large' tests/e2e
e2e-slow:
	@$(MAKE) --no-print-directory -k -O -j2 $(addprefix e2e-slow-part-,$(if $(ARGS),1of1,1of2 2of2))
e2e-slow-part-%:
	TEST_PART=$* $(TESTBED) -n 8 --ssh 2 --memory 8192 -- $(SUITE) -m slow tests/e2e
# The installed Slurm signals every process of a step, and Debian 13's only the step's task.
SLURM_SUITE = $(TESTBED) -n 3 -- tests/cluster/with-slurm $(SUITE) $(wildcard tests/e2e/test_slurm*.py)
.PHONY: e2e-slurm-installed e2e-slurm-newer
e2e-slurm:
	@$(MAKE) --no-print-directory -k -O -j2 e2e-slurm-installed e2e-slurm-newer
e2e-slurm-installed:
	$(SLURM_SUITE)
e2e-slurm-newer: $(CACHE)/slurm-trixie/complete
	WITH_SLURM_ROOT=$(<D) WITH_SLURM_TRACK=pgid $(SLURM_SUITE)
$(CACHE)/slurm-%/complete:
	tests/cluster/unpack-slurm $* $(@D)
e2e-gridengine:
	$(TESTBED) -n 3 -- tests/cluster/with-gridengine $(SUITE) tests/e2e/test_gridengine.py
e2e-containers:
	$(TESTBED) -n 1 -- $(SUITE) --timeout 900 tests/e2e/test_containers.py

# A Debian root for the container tests: what builds muster, and two MPI libraries. It has no sshd.
$(CACHE)/base.tar:
	mmdebstrap --quiet --variant=apt --format=tar --include=libmpich12,libopenmpi3,openmpi-common \
	    --include=gcc,make,libc6-dev,xz-utils,curl,ca-certificates,autoconf,automake,libtool \
	    "$$(. /etc/os-release && echo "$$VERSION_CODENAME")" $@.part
	mv $@.part $@

# The release, for test_released.py. It comes from the history, so a shallow clone must be deepened.
$(CACHE)/released-%/muster: | $(VENDOR)/done
	rm -rf $(@D) && mkdir -p $(@D)/source
	git archive -o $(@D)/source.tar $*
	tar -x -f $(@D)/source.tar -C $(@D)/source
	$(MAKE) -s -C $(@D)/source BUILD=build CACHE=$(CACHE) >/dev/null
	mv $(@D)/source/docs/muster.1 $(@D)/source/build/muster $(@D)
	rm -rf $(@D)/source $(@D)/source.tar

conda:
	@ci/conda-envs $(CONDA)

lint:
	@ci/packages build demo test lint
	@$(PARALLEL) $(BUILD)/muster
	@ci/lint $(VENDOR) $(BUILD)/obj $(LANGUAGE) $(WARNINGS)

FUZZ_SECONDS ?= 600
fuzz:
	@ci/packages build test lint
	@$(PARALLEL) $(BUILD)/fuzzer
	@$(PARALLEL) $$(printf 'fuzz-%s ' $(or $(FUZZ_TARGETS),$$($(BUILD)/fuzzer)))

fuzz-%: $(BUILD)/fuzzer $(BUILD)/test-cert.pem
	@mkdir -p $(BUILD)/corpus/$*
	FUZZ_TARGET=$* $< $(BUILD)/corpus/$* -max_total_time=$(FUZZ_SECONDS) -max_len=4096 -timeout=20 \
	    -artifact_prefix=$(BUILD)/corpus/$*- >$(BUILD)/corpus/$*.log 2>&1 || \
	    { tail -n 40 $(BUILD)/corpus/$*.log; false; }
	@echo "$*: $$(tail -n 1 $(BUILD)/corpus/$*.log)"

CHAOS_JOBS ?= 2000
chaos:
	@ci/packages build demo test
	@$(PARALLEL) test-programs
	$(TESTBED) -n 12 -- $(PYTHON) -B tests/e2e/chaos.py $(CHAOS_JOBS) $(ARGS)

CULPRIT_JOBS ?= 1000
culprits: conda
	@ci/packages build demo test
	@$(PARALLEL) test-programs conda-programs
	$(TESTBED) -n 2 -- $(PYTHON) -B tests/e2e/culprits.py $(CULPRIT_JOBS) $(ARGS)

SICK_JOBS ?= 10
simulate-sick: $(BUILD)/simulator
	$< sick 0 $(SICK_JOBS)

simulate:
	@ci/packages build
	@$(PARALLEL) $(BUILD)/simulator
	$(BUILD)/simulator faults 0 100000
	$(BUILD)/simulator pools 0 10000
	@$(MAKE) --no-print-directory simulate-sick
	$(BUILD)/simulator scale
	$(BUILD)/simulator rate

bench: conda
	@ci/packages build demo test slow
	@$(PARALLEL) test-programs conda-programs $(RELEASED)
	$(TESTBED) -n 256 --ssh 32 -- $(PYTHON) -B tests/bench/bench.py $(ARGS)

# Programs for the tests to run.

STATIC_PROGRAMS := $(addprefix $(BUILD)/programs/,actor nothing floor bare old_kernel)
CONDA_LIBRARIES := mpich3 mpich5 mvapich intel openmpi3 openmpi5

-include tests/programs/programs.mk

.PHONY: test-programs conda-programs
test-programs: $(BUILD)/muster $(BUILD)/unit $(STATIC_PROGRAMS) \
               $(BUILD)/programs/pmi2_client $(addprefix $(BUILD)/mpi/,mpich4 openmpi4 fortran-mpich4 fortran-openmpi4)
conda-programs: $(addprefix $(BUILD)/mpi/,$(CONDA_LIBRARIES) survivor-openmpi5) $(MPI_PROGRAMS) \
                $(addprefix $(BUILD)/mpi/mpich-survivor-,mpich3 mpich4 mpich5 mvapich)

$(STATIC_PROGRAMS): $(BUILD)/programs/%: tests/programs/%.c $(VENDOR)/done
	@mkdir -p $(@D)
	$(VENDOR)/bin/cc -O2 -D_GNU_SOURCE -fPIE -static-pie -Wl,--gc-sections -s -o $@ $< -lsodium

$(BUILD)/programs/pmi2_client: tests/programs/pmi2_client.c
	@mkdir -p $(@D)
	gcc -O2 -o $@ $< -lpmi2

$(BUILD)/mpi/mpich4: tests/programs/pmi_barrier.h
$(BUILD)/mpi/mpich4: MPI_CC := mpicc.mpich -DWAIT_OUTSIDE_MPI
$(BUILD)/mpi/openmpi4: MPI_CC := mpicc.openmpi
# Intel's runtime comes without headers, and has MPICH's ABI.
$(BUILD)/mpi/%: MPI_CC = gcc -I$(CONDA)/$(subst intel,mpich3,$*)/include -L$(CONDA)/$*/lib -Wl,-rpath,$(CONDA)/$*/lib
$(BUILD)/mpi/%: tests/programs/mpi_probe.c
	@mkdir -p $(@D)
	$(MPI_CC) -O1 -o $@ $< $(if $(filter gcc,$(MPI_CC)),-lmpi)

$(BUILD)/mpi/survivor-%: tests/programs/survivor.c
	@mkdir -p $(@D)
	gcc -O1 -I$(CONDA)/$*/include -L$(CONDA)/$*/lib -Wl,-rpath,$(CONDA)/$*/lib -o $@ $< -lmpi

$(BUILD)/mpi/mpich-survivor-%: tests/programs/mpich_survivor.c
	@mkdir -p $(@D)
	$(if $(filter mpich4,$*),mpicc.mpich,$(MPI_CC)) -O1 -o $@ $< $(if $(filter mpich4,$*),,-lmpi)

$(BUILD)/mpi/fortran-%4: tests/programs/hello.f90
	@mkdir -p $(@D)
	mpifort.$* -o $@ $<

# The same sources again, on the system's C library, for the sanitizers.

LIBRARY    := $(filter-out src/main.c,$(SOURCES))
CRYPTO     := $(VENDOR)/lib/libsodium.a $(VENDOR)/lib/libbearssl.a
TEST_FLAGS  = $(LANGUAGE) -Itests -isystem $(VENDOR)/crypto -g -DTEST_CERT='"$(BUILD)/test-cert"' -MMD -MP
SANITIZE   := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all
SHARED     := $(filter-out %/libfuzzer.c,$(wildcard tests/fuzz/*.c))
UNIT_OBJECTS := $(patsubst %.c,$(BUILD)/asan/%.o,$(LIBRARY) $(SHARED) $(wildcard tests/unit/*.c))
FUZZ_OBJECTS := $(patsubst %.c,$(BUILD)/fuzz/%.o,$(LIBRARY) $(SHARED) tests/fuzz/libfuzzer.c)

$(BUILD)/asan/%.o: %.c $(VENDOR)/done
	@mkdir -p $(@D)
	@gcc $(TEST_FLAGS) $(SANITIZE) -c -o $@ $<

$(BUILD)/fuzz/%.o: %.c $(VENDOR)/done
	@mkdir -p $(@D)
	@clang $(TEST_FLAGS) $(SANITIZE) -fsanitize=fuzzer-no-link -c -o $@ $<

$(BUILD)/unit: $(UNIT_OBJECTS)
	@gcc $(SANITIZE) -o $@ $^ -lcmocka $(CRYPTO)

$(BUILD)/fuzzer: $(FUZZ_OBJECTS)
	@clang $(SANITIZE) -fsanitize=fuzzer -o $@ $^ $(CRYPTO)

$(BUILD)/test-cert.pem:
	@mkdir -p $(@D)
	@openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -days 3650 -subj /CN=n1 \
	    -keyout $(@:.pem=.key) -out $@ 2>/dev/null

-include tests/sim/sim.mk tests/vms/vms.mk $(UNIT_OBJECTS:.o=.d) $(FUZZ_OBJECTS:.o=.d)

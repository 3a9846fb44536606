SIM_SOURCES := $(wildcard tests/sim/*.c)
SIM_OBJECTS := $(patsubst %.c,$(BUILD)/sim/%.o,tests/fuzz/fixture.c $(SIM_SOURCES))
SIM_WRAPS    = $(shell sed -n 's/^REPLACE.[^,]*, *\([a-z0-9_]*\).*/-Wl,--wrap=\1/p' $(SIM_SOURCES))
SIM_JOBS    ?= 1500
SIM_POOLS   ?= 200

$(BUILD)/sim/%.o: %.c $(VENDOR)/done
	@mkdir -p $(@D)
	@$(VENDOR)/bin/cc $(TEST_FLAGS) -O2 -fPIE -c -o $@ $<

# The very objects of the shipped file, with each function that a REPLACE names taken from tests/sim.
$(BUILD)/simulator: $(SIM_OBJECTS) $(filter-out %/obj/main.o,$(OBJECTS))
	@$(VENDOR)/bin/cc -static-pie -o $@ $^ -lsodium -lbearssl -Wl,--gc-sections $(SIM_WRAPS)

.PHONY: simulate-quickly
test-programs: $(BUILD)/simulator
unit: simulate-quickly
simulate-quickly: $(BUILD)/simulator
	$< faults 0 $(SIM_JOBS)
	$< pools 0 $(SIM_POOLS)

-include $(SIM_OBJECTS:.o=.d)

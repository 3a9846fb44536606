SIM_OBJECTS  := $(patsubst %.c,$(BUILD)/sim/%.o,tests/fuzz/fixture.c $(wildcard tests/sim/*.c))

$(BUILD)/sim/%.o: %.c $(VENDOR)/done
	@mkdir -p $(@D)
	@$(VENDOR)/bin/cc $(TEST_FLAGS) -O2 -fPIE -c -o $@ $<

# It links the very objects of the shipped file. Allocation is wrapped, to count each process's memory.
$(BUILD)/simulator: $(SIM_OBJECTS) $(filter-out %/obj/main.o,$(OBJECTS))
	@$(VENDOR)/bin/cc -static-pie -o $@ $^ -lsodium -lbearssl \
	    -Wl,--gc-sections,--wrap=calloc,--wrap=realloc,--wrap=free,--wrap=malloc

-include $(SIM_OBJECTS:.o=.d)

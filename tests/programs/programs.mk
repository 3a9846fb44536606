# Test programs that are built with the slow parts.

MPI_PROGRAMS += $(BUILD)/programs/pmix_client

$(BUILD)/programs/pmix_client: tests/programs/pmix_client.c
	@mkdir -p $(@D)
	gcc -O1 -o $@ $< -I/usr/lib/$$(gcc -dumpmachine)/pmix2/include -l:libpmix.so.2

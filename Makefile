# `make` builds build/muster and installs nothing. docs/development.md has the other targets.

ARCH    ?= $(shell uname -m)
BUILD   ?= build
PREFIX  ?= /usr/local
CACHE   ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/muster
VERSION := $(shell sed -n 's/.*MUSTER_VERSION "\(.*\)"/\1/p' src/base/version.h)
CROSS   := $(if $(filter $(ARCH),$(shell uname -m)),,$(ARCH)-linux-gnu-)
VENDOR  := $(CACHE)/$(ARCH)-$(shell cat vendor/lock vendor/build | sha256sum | cut -c 1-16)

SOURCES := $(sort $(wildcard src/*.c src/*/*.c src/*/*/*.c))
HEADERS := $(sort $(wildcard src/*/*.h src/*/*/*.h))
OBJECTS := $(SOURCES:src/%.c=$(BUILD)/obj/%.o)
# The same sources are the same build on any processor, so a mixed cluster can run one job.
BUILD_ID := $(shell cat $(SOURCES) $(HEADERS) | sha256sum | cut -c 1-12)

WARNINGS := -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wformat=2 -Wvla -Wstrict-prototypes \
            -Wmissing-prototypes -Wno-unused-parameter -Wno-missing-field-initializers
LANGUAGE := -std=c11 -D_GNU_SOURCE -Isrc -DMUSTER_BUILD='"$(BUILD_ID)"' -DMUSTER_MACHINE='"$(ARCH)"'
CFLAGS   := $(LANGUAGE) $(WARNINGS) -g -fPIE -fstack-protector-strong -ffunction-sections \
            -fdata-sections -fno-asynchronous-unwind-tables -fno-unwind-tables \
            -fomit-frame-pointer -ffile-prefix-map=$(CURDIR)=. -ffile-prefix-map=$(VENDOR)=vendor
LDFLAGS  := -static-pie -Wl,--gc-sections,-z,relro,-z,now,--build-id=sha1 \
            -Wl,--sort-section=alignment '-Wl,--export-dynamic-symbol=MPIR_*'
# Packed relocations save 40 KB. GNU ld has them for aarch64 only from version 2.43 on, and pads that
# file by up to 64 KiB, so lld links it. A cross compiler has to be told where lld is.
ifeq ($(ARCH),aarch64)
LDFLAGS  += -fuse-ld=lld -B$(dir $(realpath $(shell command -v ld.lld))) -Wl,-O2,--pack-dyn-relocs=relr
else
LDFLAGS  += -Wl,-z,pack-relative-relocs
# One mapping for code and constants, in place of three, is less to exec, fork and tear down.
LDFLAGS  += -Wl,-z,noseparate-code
endif
# $(call replace,OLD,NEW) makes the libraries call NEW in place of OLD, so that OLD is not linked.
replace = -Wl,--wrap=$1,--undefined=$2,--defsym=__wrap_$1=$2
# Regular expressions match in the C locale, where these pairs agree. The wide functions would bring
# 13 KB of Unicode tables.
LDFLAGS  += $(call replace,iswalpha,isalpha) $(call replace,iswpunct,ispunct) \
            $(call replace,towlower,tolower) $(call replace,towupper,toupper)
# See base/pages.h.
LDFLAGS  += $(call replace,__mmap,pages_map) $(call replace,munmap,pages_unmap)
SIZE_LIMIT := 1048576

# The file copies itself to hosts, so it is built for size, except for the code that every message
# passes through.
HOT := base/alloc base/buf base/env base/list base/loop base/reader base/span base/table \
       link/cipher link/codec link/link link/noise placement/environment pmi/fields pmi/pmi1 \
       tree/fence tree/lanes tree/message tree/node tree/replay tree/route
OPTIMIZE := -Os
$(HOT:%=$(BUILD)/obj/%.o): OPTIMIZE := -O2

.PHONY: all clean
.DELETE_ON_ERROR:

all: $(BUILD)/muster $(BUILD)/copyright

$(VENDOR)/done:
	vendor/build $(ARCH) $(VENDOR) $(CACHE)/sources

# The libraries' licences require these notices to accompany every copy of the file.
$(BUILD)/copyright: $(VENDOR)/done Makefile
	@install -D -m 644 $(VENDOR)/notices $@

$(BUILD)/obj/%.o: src/%.c $(VENDOR)/done Makefile
	@mkdir -p $(@D)
	@echo "cc $<"
	@$(VENDOR)/bin/cc $(CFLAGS) $(OPTIMIZE) -MMD -MP -c -o $@ $<

$(BUILD)/obj/base/version.o: $(SOURCES) $(HEADERS)

# A parallel debugger needs the types of the MPIR symbols. So that object's debugging sections pass
# through the linker under other names, which keeps them apart from those that are stripped.
MPIR := $(BUILD)/obj/job/mpir_symbols.o
rename_sections = $(foreach part,info abbrev line str,--rename-section .$1_$(part)=.$2_$(part))
$(MPIR): CFLAGS += -gdwarf-4 -fno-function-sections
$(BUILD)/obj/mpir_renamed.o: $(MPIR)
	@$(CROSS)objcopy --remove-section=.debug_aranges $(call rename_sections,debug,debug_mpir) $< $@

# The same code as the shipped file, with its symbols.
$(BUILD)/muster.debug: $(filter-out $(MPIR),$(OBJECTS)) $(BUILD)/obj/mpir_renamed.o
	@echo "link $@"
	@$(VENDOR)/bin/cc $(LDFLAGS) -o $@ $^ -lsodium -lbearssl

$(BUILD)/muster: $(BUILD)/muster.debug
	@echo "strip $@"
	@$(CROSS)objcopy --strip-all --wildcard --keep-symbol='MPIR_*' \
	    --keep-section='.debug_mpir_*' $(call rename_sections,debug_mpir,debug) $< $@
	@size=$$(wc -c <$@); [ $$size -lt $(SIZE_LIMIT) ] || \
	    { echo "$@ has $$size bytes, and must stay under $(SIZE_LIMIT)" >&2; false; }

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d) tests/tests.mk ci/release.mk

# Builds each example against the system's ICD loader. Nothing here knows about Ochre.

OUT ?= .
CFLAGS ?= -O2 -Wall -Wextra -ffp-contract=off

all: $(patsubst %.c,$(OUT)/%,$(wildcard *.c)) $(addprefix $(OUT)/,$(wildcard *.cl))

$(OUT)/%: %.c check.h
	@mkdir -p $(OUT)
	$(CC) $(CPPFLAGS) $(CFLAGS) $< -o $@ $(LDFLAGS) -lOpenCL -lz -lm

# Apart from the others, because it needs EGL and OpenGL ES.
.PHONY: gl
gl: $(OUT)/texture

$(OUT)/texture: gl/texture.c check.h
	@mkdir -p $(OUT)
	$(CC) $(CPPFLAGS) $(CFLAGS) $< -o $@ $(LDFLAGS) -lOpenCL -lEGL -lGLESv2

ifneq ($(OUT),.)
$(OUT)/%.cl: %.cl
	@mkdir -p $(OUT)
	cp $< $@
endif

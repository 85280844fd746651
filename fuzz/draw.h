/* SPDX-License-Identifier: MIT */
/* A target's input, as a row of choices. Once it is used up, every choice is 0. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* What the device may reach. At a fixed place, so that inputs can hold its addresses. */
enum { MEMORY = 0x10000000, MEMORY_SIZE = 0x20000 };

void *memory_map(void);

void draw_from(const uint8_t *data, size_t size);
bool draw_more(void);
uint32_t draw(uint32_t count);
/* Often small, an object's number or an address in MEMORY. */
uint32_t draw_word(void);
/* Changes a few bytes, bits and words of a message. */
void draw_changes(void *message, size_t length, bool big_endian);

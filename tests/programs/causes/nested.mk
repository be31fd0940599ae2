# make -s -j2 -f nested.mk [fixed]
# Writes C files to ./nested, and compiles them in two makes of their own, one after the other.
# The last file is slow to compile. It prints and takes what cause.h says.
self := $(abspath $(lastword $(MAKEFILE_LIST)))
library := $(foreach name,list map queue text path time heap sort hash file,lib_$(name).o)
program := options.o output.o huge_tables.o

define slow_text
#define A(n) case n: x = x * (n + 3) + table[(x >> 3) & 255]; if (x & 8) table[n & 255] ^= x; else break;
#define B(n) A(4 * (n)) A(4 * (n) + 1) A(4 * (n) + 2) A(4 * (n) + 3)
#define C(n) B(4 * (n)) B(4 * (n) + 1) B(4 * (n) + 2) B(4 * (n) + 3)
#define F(n) unsigned step##n(unsigned x) { switch (x % 67) { C(0) C(1) C(2) C(3) } return x + n; }
#define G(n) F(n##0) F(n##1) F(n##2) F(n##3) F(n##4) F(n##5) F(n##6) F(n##7)
unsigned table[256];
G(1) G(2)
endef

.PHONY: all fixed library program

ifeq ($(IS_NESTED),)
export IS_NESTED := yes
began := $(shell date +%s%N; rm -rf nested; mkdir nested)
$(foreach name,$(basename $(library) $(program)),$(file >nested/$(name).c,int $(name)(int x) { return x + 1; }))
$(if $(filter fixed,$(MAKECMDGOALS)),,$(file >nested/huge_tables.c,$(slow_text)))

all fixed:
	$(MAKE) -C nested -f $(self) library
	$(MAKE) -C nested -f $(self) program
	read -r slow <nested/slow; echo "{\"wall\": $$(($$(date +%s%N) - $(began)))e-9, \"path\": {$$slow}}"
endif

library: $(library)
	ar rc library.a $^

program: $(program)
	ar rc program.a *.o

%.o: %.c
	gcc -O2 -c $<

huge_tables.o: huge_tables.c
	from=$$(date +%s%N); gcc -O2 -c $< && echo "\"$<\": $$(($$(date +%s%N) - from))e-9" >slow

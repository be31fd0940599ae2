// Two callers take turns on the system stack, much faster than a recorder can look at the process.
package main

/*
static volatile long sink;
__attribute__((noipa)) void left_work(void) { for (int i = 0; i < 20000; i++) sink += i; }
__attribute__((noipa)) void right_work(void) { for (int i = 0; i < 20000; i++) sink ^= i; }
*/
import "C"

import "syscall"

//go:noinline
func left() {
	C.left_work()
}

//go:noinline
func right() {
	C.right_work()
}

func main() {
	var used syscall.Rusage
	for used.Utime.Nano() < 400e6 {
		left()
		right()
		syscall.Getrusage(syscall.RUSAGE_SELF, &used)
	}
}

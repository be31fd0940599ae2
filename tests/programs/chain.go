// main -> a -> b -> hot, with enough garbage to keep the collector busy.
package main

import "time"

var sink int
var kept [][]byte

//go:noinline
func hot() {
	for i := 0; i < 20000; i++ {
		sink += i
	}
}

//go:noinline
func b() {
	hot()
	kept = append(kept[len(kept)/1000:], make([]byte, 8192))
}

//go:noinline
func a() {
	b()
}

func main() {
	for start := time.Now(); time.Since(start) < 500*time.Millisecond; {
		a()
	}
}

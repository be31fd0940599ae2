// goroutines COUNT: eight goroutines each call handle so often. Its stack grows, it parks, and now
// and then it panics or works for long.
package main

import (
	"os"
	"runtime"
	"strconv"
	"sync"
	"time"
)

var sum int

//go:noinline
func grow(depth int) int {
	var pad [256]int
	pad[depth%256] = depth
	if depth == 0 {
		return 0
	}
	return grow(depth-1) + pad[depth%256]
}

//go:noinline
func rebuildIndex() {
	for end := time.Now().Add(8 * time.Millisecond); time.Now().Before(end); {
		for i := 0; i < 10000; i++ {
			sum += i
		}
	}
}

//go:noinline
func handle(number int) int {
	var pad [512]int
	pad[number%512] = grow(number % 64)
	runtime.Gosched()
	if number%50 == 7 {
		panic("rare")
	}
	if number%100 == 20 {
		rebuildIndex()
	}
	return pad[number%512]
}

func serve(number int) {
	defer func() { _ = recover() }()
	handle(number)
}

func main() {
	count, _ := strconv.Atoi(os.Args[1])
	var all sync.WaitGroup
	for i := 0; i < 8; i++ {
		all.Add(1)
		go func() {
			defer all.Done()
			for number := 0; number < count; number++ {
				serve(number)
			}
		}()
	}
	all.Wait()
}

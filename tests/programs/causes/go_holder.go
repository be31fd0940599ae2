// Goroutines need a mutex briefly, and its holder sleeps. It prints and takes what cause.h says.
package main

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

var (
	isFixed     = os.Args[len(os.Args)-1] == "fixed"
	table       sync.Mutex
	downloading int64 // nanoseconds
)

//go:noinline
func downloadPrices() {
	if !isFixed {
		time.Sleep(45 * time.Millisecond)
	}
}

//go:noinline
func reloadTable() {
	table.Lock()
	called := time.Now()
	downloadPrices()
	atomic.AddInt64(&downloading, int64(time.Since(called)))
	table.Unlock()
}

//go:noinline
func reloader() {
	for {
		reloadTable()
		time.Sleep(5 * time.Millisecond)
	}
}

//go:noinline
func findPrice() {
	table.Lock()
	table.Unlock()
}

//go:noinline
func formatQuote() (sum int) {
	for i := 0; i < 100000; i++ {
		sum = sum*31 + i
	}
	return sum
}

//go:noinline
func worker(done *sync.WaitGroup) {
	for i := 0; i < 110; i++ {
		findPrice()
		formatQuote()
		time.Sleep(time.Millisecond)
	}
	done.Done()
}

func main() {
	began := time.Now()
	var done sync.WaitGroup
	go reloader()
	for i := 0; i < 3; i++ {
		done.Add(1)
		go worker(&done)
	}
	done.Wait()
	fmt.Printf("{\"wall\": %.6f, \"path\": {\"main.downloadPrices\": %.6f}}\n",
		time.Since(began).Seconds(), float64(atomic.LoadInt64(&downloading))/1e9)
}

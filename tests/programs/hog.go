// Keeps 64 MiB, in blocks that it writes to.
package main

var kept [][]byte

//go:noinline
func hog() {
	for i := 0; i < 1024; i++ {
		block := make([]byte, 65536)
		for at := range block {
			block[at] = 1
		}
		kept = append(kept, block)
	}
}

func main() {
	hog()
}

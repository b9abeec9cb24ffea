// As contend.c, in Go.
//
//	idle   a pool of goroutines gets a batch of small jobs each GAP_US
//	ticks  goroutines wake often and work briefly
package main

import (
	"os"
	"runtime"
	"strconv"
	"time"
)

//go:noinline
func work(rounds int) (sum int) {
	for i := 0; i < rounds*1000; i++ {
		sum += i * i
	}
	return sum
}

func main() {
	threads, _ := strconv.Atoi(os.Args[2])
	gap, _ := strconv.Atoi(os.Args[4])
	seconds, _ := strconv.Atoi(os.Args[5])
	if os.Args[1] == "ticks" {
		gap = 300
	}
	runtime.GOMAXPROCS(threads)
	jobs := make(chan int)
	for i := 0; i < threads; i++ {
		go func() {
			for rounds := range jobs {
				work(rounds)
			}
		}()
	}
	for end := time.Now().Add(time.Duration(seconds) * time.Second); time.Now().Before(end); {
		for i := 0; i < threads; i++ {
			jobs <- 100
		}
		time.Sleep(time.Duration(gap) * time.Microsecond)
	}
}

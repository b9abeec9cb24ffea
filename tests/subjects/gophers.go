// As contend.c, in Go.
//
//	idle   a pool of goroutines gets a batch of small jobs each GAP_US
//	ticks  goroutines wake often and work briefly
//	mutex  as ticks, but each job takes a lock that another goroutine holds for HOLD_US
package main

import (
	"os"
	"runtime"
	"strconv"
	"sync"
	"time"
)

//go:noinline
func work(rounds int) (sum int) {
	for i := 0; i < rounds*1000; i++ {
		sum += i * i
	}
	return sum
}

var table sync.Mutex

//go:noinline
func lookup() {
	table.Lock()
	work(1)
	table.Unlock()
}

//go:noinline
func compact(hold int) {
	table.Lock()
	time.Sleep(time.Duration(hold) * time.Microsecond)
	table.Unlock()
}

func main() {
	threads, _ := strconv.Atoi(os.Args[2])
	gap, _ := strconv.Atoi(os.Args[4])
	seconds, _ := strconv.Atoi(os.Args[5])
	if os.Args[1] == "mutex" {
		go func(gap int) {
			for hold, _ := strconv.Atoi(os.Args[3]); ; time.Sleep(time.Duration(gap) * time.Microsecond) {
				compact(hold)
			}
		}(gap)
	}
	if os.Args[1] != "idle" {
		gap = 300
	}
	runtime.GOMAXPROCS(threads)
	jobs := make(chan int)
	for i := 0; i < threads; i++ {
		go func() {
			for rounds := range jobs {
				if os.Args[1] == "mutex" {
					lookup()
				}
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

// As contend.c, in Go.
//
//	idle      a pool of goroutines gets a batch of small jobs each GAP_US, through a Cond and a WaitGroup
//	ticks     goroutines wake often and work briefly
//	mutex     goroutines take a lock that another holds for HOLD_US
//	rwmutex   the same, and they only read
//	turns     no compactor: they hold the lock themselves
//	deadlock  two goroutines take two locks in opposite orders
//	profile   as mutex, and prints the waits that Go counted
//
// Given one more argument, it first waits for the lock `door` now and then, until SIGUSR1.
package main

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

var (
	door, table, index sync.Mutex
	shared             sync.RWMutex
)

//go:noinline
func work(rounds int) (sum int) {
	for i := 0; i < rounds*1000; i++ {
		sum += i * i
	}
	return sum
}

//go:noinline
func lookup(lock sync.Locker, hold time.Duration) {
	lock.Lock()
	time.Sleep(hold)
	lock.Unlock()
}

//go:noinline
func compact(lock sync.Locker, hold time.Duration) {
	lock.Lock()
	defer lock.Unlock()
	time.Sleep(hold)
}

//go:noinline
func cross(first, second *sync.Mutex) {
	first.Lock()
	time.Sleep(300 * time.Millisecond)
	second.Lock()
}

func main() {
	number := func(index int) int {
		value, _ := strconv.Atoi(os.Args[index])
		return value
	}
	kind, threads, brief := os.Args[1], number(2), 300*time.Microsecond
	hold, gap := time.Duration(number(3))*time.Microsecond, time.Duration(number(4))*time.Microsecond
	if len(os.Args) > 6 {
		knock()
	}
	end := time.Now().Add(time.Duration(number(5)) * time.Second)
	var running sync.WaitGroup
	start := func(count int, rest time.Duration, step func()) {
		running.Add(count)
		for i := 0; i < count; i++ {
			go func() {
				for ; time.Now().Before(end); time.Sleep(rest) {
					step()
				}
				running.Done()
			}()
		}
	}
	runtime.GOMAXPROCS(threads)
	switch kind {
	case "idle", "ticks":
		if kind == "ticks" {
			gap = brief
		}
		start(1, gap, pool(threads))
	case "profile":
		runtime.SetMutexProfileFraction(1)
		defer printWaits()
		fallthrough
	case "mutex":
		start(1, gap, func() { compact(&table, hold) })
		start(threads, brief, func() { lookup(&table, 0) })
	case "rwmutex":
		start(1, gap, func() { compact(&shared, hold) })
		start(threads, brief, func() { lookup(shared.RLocker(), 0) })
	case "turns":
		start(threads, brief, func() { lookup(&table, hold) })
	case "deadlock":
		go cross(&table, &index)
		go cross(&index, &table)
		time.Sleep(time.Until(end))
	}
	running.Wait()
}

func knock() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	fmt.Fprintln(os.Stderr, "ready")
	for ; len(signals) == 0; time.Sleep(100 * time.Millisecond) {
		door.Lock()
		time.AfterFunc(time.Millisecond, door.Unlock)
		door.Lock()
		door.Unlock()
	}
}

// Starts the workers, and returns what gives them a batch.
func pool(threads int) func() {
	var batch sync.WaitGroup
	jobs, arrived := 0, sync.NewCond(new(sync.Mutex))
	for i := 0; i < threads; i++ {
		go func() {
			for {
				arrived.L.Lock()
				for jobs == 0 {
					arrived.Wait()
				}
				jobs--
				arrived.L.Unlock()
				work(100)
				batch.Done()
			}
		}()
	}
	return func() {
		batch.Add(threads)
		arrived.L.Lock()
		jobs = threads
		arrived.L.Unlock()
		arrived.Broadcast()
		batch.Wait()
	}
}

func printWaits() {
	records, waits := make([]runtime.BlockProfileRecord, 1000), int64(0)
	count, _ := runtime.MutexProfile(records)
	for _, record := range records[:count] {
		// Newer releases also count the runtime's own locks.
		if leaf, _ := runtime.CallersFrames(record.Stack()).Next(); strings.Contains(leaf.Function, "sync.") {
			waits += record.Count
		}
	}
	fmt.Println(waits)
}

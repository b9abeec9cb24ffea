// As contend.c, on the JVM.
//   monitor | reentrant   the kind of lock
//   turns | lock-turns    no compactor: clients compute under the monitor, or the ReentrantLock
//   pool-lock             as reentrant, but the clients are a pool's threads, and also wait for work
//   connections           a large pool's threads take turns at two connections
//   deadlock              two threads take two monitors in opposite orders
//   lock-deadlock         the same with a ReentrantLock and a write lock
//   upgrade | stamped     a reader asks for the write lock, of a ReentrantReadWriteLock or a StampedLock
//   batches               a pool gets batches of jobs so small that its threads wake each other in turn
//   idle                  executors and a wait/notify pool get a batch of small jobs each GAP_US
import java.util.Collections;
import java.util.List;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;

public class Contend {
    static final Object MONITOR = new Object();
    static final ReentrantLock LOCK = new ReentrantLock();
    static volatile long sink;
    static String kind;
    static int jobs;

    interface Step {
        void run() throws Exception;
    }

    static long fib(int n) {
        return n < 2 ? n : fib(n - 1) + fib(n - 2);
    }

    static void rest(long micros) throws InterruptedException {
        Thread.sleep(Math.max(1, micros / 1000));
    }

    static void locked(Step step) throws Exception {
        if (kind.equals("reentrant") || kind.contains("lock")) {
            LOCK.lock();
            step.run();
            LOCK.unlock();
        } else {
            synchronized (MONITOR) {
                step.run();
            }
        }
    }

    static void cross(Object first, Object second) throws InterruptedException {
        synchronized (first) {
            rest(200_000);
            synchronized (second) {
                sink++;
            }
        }
    }

    static void crossLocks(Lock first, Lock second) throws InterruptedException {
        first.lock();
        rest(200_000);
        second.lock();
    }

    static void start(int count, String name, Step step) {
        for (int i = 0; i < count; i++) {
            new Thread(() -> {
                try {
                    for (;;) step.run();
                } catch (Exception error) {
                    System.exit(1);
                }
            }, count > 1 ? name + "-" + i : name).start();
        }
    }

    static ExecutorService clients(int threads) {
        return Executors.newFixedThreadPool(threads, job -> new Thread(job, "client-" + jobs++));
    }

    static void idle(int threads, int gap) {
        ExecutorService pool = Executors.newFixedThreadPool(threads), stealing = new ForkJoinPool(threads);
        Executors.newScheduledThreadPool(threads).scheduleAtFixedRate(() -> sink++, 0, gap, TimeUnit.MICROSECONDS);
        Executors.newScheduledThreadPool(threads).scheduleAtFixedRate(() -> sink += fib(25), 0, gap, TimeUnit.MICROSECONDS);
        start(threads, "waiter", () -> {
            synchronized (MONITOR) {
                while (jobs == 0) MONITOR.wait();
                jobs--;
            }
        });
        start(1, "producer", () -> {
            Callable<Long> job = () -> fib(15);
            pool.invokeAll(Collections.nCopies(threads, job));
            stealing.invokeAll(Collections.nCopies(threads, job));
            synchronized (MONITOR) {
                jobs++;
                MONITOR.notifyAll();
            }
            rest(gap);
        });
    }

    public static void main(String[] arguments) throws Exception {
        int threads = Integer.parseInt(arguments[1]), hold = Integer.parseInt(arguments[2]), gap = Integer.parseInt(arguments[3]);
        kind = arguments[0];
        if (kind.equals("idle")) {
            idle(threads, gap);
        } else if (kind.equals("batches")) {
            ExecutorService pool = clients(4 * threads);
            start(1, "acceptor", () -> {
                for (int i = 0; i < 8 * threads; i++) pool.execute(() -> LockSupport.parkNanos(100_000));
                rest(1000);
            });
        } else if (kind.equals("deadlock")) {
            start(1, "forwards", () -> cross(MONITOR, LOCK));
            start(1, "backwards", () -> cross(LOCK, MONITOR));
        } else if (kind.equals("lock-deadlock")) {
            Lock other = new ReentrantReadWriteLock().writeLock();
            start(1, "forwards", () -> crossLocks(LOCK, other));
            start(1, "backwards", () -> crossLocks(other, LOCK));
        } else if (kind.equals("upgrade") || kind.equals("stamped")) {
            ReadWriteLock shared = kind.equals("upgrade") ? new ReentrantReadWriteLock() : new StampedLock().asReadWriteLock();
            start(1, "reader", () -> crossLocks(shared.readLock(), shared.writeLock()));
        } else if (kind.equals("connections")) {
            BlockingQueue<Integer> free = new LinkedBlockingDeque<>(List.of(1, 2));
            Callable<Boolean> query = () -> {
                Integer connection = free.take();
                rest(hold / 4);
                return free.add(connection);
            };
            ExecutorService pool = clients(20 * threads);
            start(threads + 2, "acceptor", () -> pool.submit(query).get());
        } else if (kind.endsWith("turns")) {
            start(threads, "client", () -> {
                locked(() -> sink += fib(28));
                sink += fib(22);
            });
        } else {
            ExecutorService pool = clients(threads);
            Callable<Long> lookup = () -> {
                locked(() -> sink++);
                return sink;
            };
            boolean isPool = kind.equals("pool-lock");
            start(isPool ? 1 : threads, isPool ? "acceptor" : "client", () -> {
                if (isPool) pool.invokeAll(Collections.nCopies(threads, lookup));
                else lookup.call();
                rest(300);
            });
            start(1, "compactor", () -> {
                locked(() -> rest(hold));
                rest(gap);
            });
        }
        Thread.sleep(1000L * Integer.parseInt(arguments[4]));
        System.exit(0);
    }
}

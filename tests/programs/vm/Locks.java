import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;

/** Locks monitor|reentrant ROUNDS [wait]: one thread is slow while it holds a lock that three others want. */
public class Locks {
    static final Object MONITOR = new Object();
    static final ReentrantLock LOCK = new ReentrantLock();
    static volatile long sink;
    static volatile boolean isDone;

    static void rebuildIndex() {
        for (long end = System.nanoTime() + 20000000; System.nanoTime() < end;) {
            long x = sink;
            for (int i = 0; i < 20000; i++) x = (x ^ (x >>> 7)) * 31 + i;
            sink = x;
        }
    }

    static void guarded(boolean isMonitor, Runnable work) {
        if (isMonitor) {
            synchronized (MONITOR) { // monitor
                work.run();
            }
            return;
        }
        LOCK.lock(); // reentrant
        try {
            work.run();
        } finally {
            LOCK.unlock();
        }
    }

    static void nap() {
        try {
            Thread.sleep(1);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static void serve(boolean isMonitor) {
        for (; !isDone; nap()) guarded(isMonitor, () -> sink++);
    }

    public static void main(String[] words) throws Exception {
        boolean isMonitor = words[0].equals("monitor");
        ExecutorService pool = Executors.newFixedThreadPool(3, task -> new Thread(task, "a-request-handler-\u03b1"));
        for (int i = 0; i < 3; i++) pool.execute(() -> serve(isMonitor));
        if (words.length > 2) {
            System.out.println("ready");
            System.in.read();
        }
        for (int i = Integer.parseInt(words[1]); i > 0; i--, nap()) guarded(isMonitor, Locks::rebuildIndex);
        isDone = true;
        pool.shutdown();
        pool.awaitTermination(1, TimeUnit.MINUTES);
    }
}

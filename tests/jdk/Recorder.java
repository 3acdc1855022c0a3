import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.RejectedExecutionHandler;
import java.util.concurrent.Semaphore;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;

/**
 * Prints what ThreadPoolExecutor does in one random scenario for each seed, in the format that
 * traces.txt describes. To record some and replay them on millpond:
 *
 * <pre>
 * java tests/jdk/Recorder.java 1 2 3 > target/traces.txt
 * JDK_TRACES=target/traces.txt cargo test --test pool jdk
 * </pre>
 */
public final class Recorder {
    private enum Policy {
        ABORT(new ThreadPoolExecutor.AbortPolicy()),
        CALLER_RUNS(new ThreadPoolExecutor.CallerRunsPolicy()),
        DISCARD(new ThreadPoolExecutor.DiscardPolicy()),
        DISCARD_OLDEST(new ThreadPoolExecutor.DiscardOldestPolicy());

        final RejectedExecutionHandler handler;

        Policy(RejectedExecutionHandler handler) {
            this.handler = handler;
        }

        @Override
        public String toString() {
            return name().toLowerCase(java.util.Locale.ROOT).replace('_', '-');
        }
    }

    /** Blocks its worker until released; on the submitter, returns at once. */
    private final class Task implements Runnable {
        final int id = tasksMade++;
        final Semaphore release = new Semaphore(0);
        volatile Thread thread;
        volatile boolean throwing;

        @Override
        public void run() {
            thread = Thread.currentThread();
            if (thread == submitter) {
                return;
            }
            running.put(id, this);
            release.acquireUninterruptibly();
            if (throwing) {
                throw new IllegalStateException("task " + id);
            }
        }

        @Override
        public String toString() {
            return Integer.toString(id);
        }
    }

    private final Thread submitter = Thread.currentThread();
    private final List<Thread> threads = new CopyOnWriteArrayList<>();
    private final ConcurrentSkipListMap<Integer, Task> running = new ConcurrentSkipListMap<>();
    private final StringBuilder trace = new StringBuilder();
    private final SplittableRandom random;
    private final ThreadPoolExecutor pool;
    private final boolean handsOff;
    private int tasksMade;
    private boolean policyCalled;
    private boolean stopped;

    public static void main(String[] seeds) {
        if (seeds.length == 0) {
            System.err.println("usage: java Recorder.java SEED...");
            System.exit(2);
        }
        for (String argument : seeds) {
            long seed = Long.parseLong(argument);
            System.out.println("# seed " + seed + "\n" + recordTwiceAlike(seed));
        }
    }

    /** A trace that depends on timing would blame millpond for this program's race. */
    private static String recordTwiceAlike(long seed) {
        for (int attempt = 0; attempt < 3; attempt++) {
            String trace = new Recorder(seed).record();
            if (trace.equals(new Recorder(seed).record())) {
                return trace;
            }
        }
        throw new IllegalStateException("seed " + seed + " keeps giving different traces");
    }

    private Recorder(long seed) {
        random = new SplittableRandom(seed);
        int core = random.nextInt(4);
        int max = randomMax(core);
        Policy policy = Policy.values()[random.nextInt(Policy.values().length)];
        // With no queue to evict from, DiscardOldestPolicy recurses until the stack overflows.
        int capacity = random.nextInt(policy == Policy.DISCARD_OLDEST ? 1 : 0, 5);
        handsOff = capacity == 0;
        pool = new ThreadPoolExecutor(
                core, max, 1, TimeUnit.HOURS,
                handsOff ? new SynchronousQueue<>() : new ArrayBlockingQueue<>(capacity),
                this::newThread,
                (task, executor) -> {
                    policyCalled = true;
                    policy.handler.rejectedExecution(task, executor);
                });
        trace.append("pool core=" + core + " max=" + max + " capacity=" + capacity
                + " rejection=" + policy + "\n");
    }

    private int randomMax(int core) {
        return Math.max(1, core + random.nextInt(4));
    }

    private Thread newThread(Runnable worker) {
        Thread thread = new Thread(worker);
        thread.setDaemon(true);
        thread.setUncaughtExceptionHandler((dying, thrownOnPurpose) -> {});
        threads.add(thread);
        return thread;
    }

    private String record() {
        for (int steps = random.nextInt(15, 45); steps > 0; steps--) {
            int roll = random.nextInt(100);
            if (roll < 7) {
                resize();
            } else if (roll < 11) {
                log("prestart", pool.prestartAllCoreThreads());
            } else if (roll < 40 && !running.isEmpty()) {
                endOneTask();
            } else {
                execute();
            }
        }
        shutDown();
        while (!pool.isTerminated()) {
            int roll = random.nextInt(100);
            if (roll < 10) {
                shutDown();
            } else if (roll < 30) {
                execute();
            } else {
                endOneTask();
            }
        }
        execute();
        return trace.toString();
    }

    private void execute() {
        Task task = new Task();
        boolean refused = false;
        policyCalled = false;
        try {
            pool.execute(task);
        } catch (RejectedExecutionException e) {
            refused = true;
        }
        if (handsOff && !policyCalled) {
            // The worker that took the task still looks idle until it wakes.
            await(() -> running.containsKey(task.id));
        }
        String result = "ok";
        if (policyCalled && pool.isShutdown()) {
            result = "shut-down";
        } else if (refused) {
            result = "full";
        } else if (task.thread == submitter) {
            result = "caller";
        }
        log("execute " + task, result);
    }

    private void endOneTask() {
        List<Integer> ids = new ArrayList<>(running.keySet());
        Task task = running.remove(ids.get(random.nextInt(ids.size())));
        task.throwing = random.nextInt(7) == 0;
        task.release.release();
        log((task.throwing ? "panic " : "finish ") + task, "-");
    }

    private void resize() {
        int core = random.nextInt(5);
        int max = randomMax(core);
        // Each setter refuses to leave core above max.
        if (max >= pool.getMaximumPoolSize()) {
            pool.setMaximumPoolSize(max);
            pool.setCorePoolSize(core);
        } else {
            pool.setCorePoolSize(core);
            pool.setMaximumPoolSize(max);
        }
        log("resize " + core + " " + max, "-");
    }

    private void shutDown() {
        if (random.nextBoolean()) {
            pool.shutdown();
            log("shutdown", "-");
        } else {
            stopped = true;
            log("shutdown_now", commaSeparated(pool.shutdownNow()));
        }
    }

    private void log(String operation, Object result) {
        await(this::isSettled);
        boolean draining = pool.isShutdown() && !pool.isTerminated();
        trace.append(operation + " -> " + result
                + " | state=" + state()
                + " size=" + (draining ? "*" : pool.getPoolSize())
                + " largest=" + pool.getLargestPoolSize()
                + " queued=" + pool.getQueue().size()
                + " completed=" + pool.getCompletedTaskCount()
                + " running=" + commaSeparated(running.keySet()) + "\n");
    }

    private String state() {
        if (pool.isTerminated()) {
            return "terminated";
        }
        if (stopped) {
            return "stop";
        }
        return pool.isShutdown() ? "shutdown" : "running";
    }

    /** Whether every thread is dead, blocked in a task, or parked with nothing due to wake it. */
    private boolean isSettled() {
        // Read first, so that a worker that takes the last task during the scan is not missed.
        boolean mayIdle = pool.getQueue().isEmpty() && !pool.isShutdown();
        // By index, since a dying worker adds its replacement.
        for (int i = 0; i < threads.size(); i++) {
            Thread thread = threads.get(i);
            boolean atRest = thread.getState() == Thread.State.TERMINATED
                    || running.values().stream().anyMatch(task -> task.thread == thread)
                    || (mayIdle && isParkedForWork(thread));
            if (!atRest) {
                return false;
            }
        }
        return true;
    }

    private static boolean isParkedForWork(Thread thread) {
        if (thread.isInterrupted()) {
            return false;
        }
        StackTraceElement[] stack = thread.getStackTrace();
        return stack.length > 0
                && stack[0].getMethodName().equals("park")
                && Arrays.stream(stack).anyMatch(frame -> frame.getMethodName().equals("getTask"));
    }

    private void await(BooleanSupplier condition) {
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(60);
        while (!condition.getAsBoolean()) {
            if (System.nanoTime() - deadline > 0) {
                throw new IllegalStateException("the pool did not settle after:\n" + trace);
            }
            LockSupport.parkNanos(50_000);
        }
    }

    private static String commaSeparated(Collection<?> items) {
        return items.isEmpty()
                ? "-"
                : items.stream().map(Object::toString).collect(Collectors.joining(","));
    }
}

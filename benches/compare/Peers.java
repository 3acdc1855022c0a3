import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.LockSupport;

/**
 * The JDK's side of the comparison. Arguments: contender, workload, operations, workers, producers,
 * queue capacity.
 *
 * <p>Warms up and says so. Then each line of input runs one round, and the reply is that round's
 * nanoseconds an operation.
 */
public final class Peers {
    private static final int FUTURES_BATCH = 1000;
    private static final int LOW = 0;
    private static final int HIGH = 2;
    private static final long WARM_UP_NANOS = 600_000_000;
    private static final long POLL_NANOS = 200_000;
    private static final long STALL_NANOS = 20_000_000_000L;

    private final String contender;
    private final String workload;
    private final int workers;
    private final int producers;
    private final int capacity;
    private final List<Counter> counters = new CopyOnWriteArrayList<>();
    private ExecutorService pool;
    /** The unit of every sleep. The warm-up shrinks it, to get through enough tasks for the JIT. */
    private long millisecond;

    private Peers(String contender, String workload, int workers, int producers, int capacity) {
        this.contender = contender;
        this.workload = workload;
        this.workers = workers;
        this.producers = producers;
        this.capacity = capacity;
        this.pool = newPool();
    }

    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            System.exit(1);
        });
        long operations = Long.parseLong(args[2]);
        Peers peers = new Peers(
                args[0], args[1], Integer.parseInt(args[3]), Integer.parseInt(args[4]), Integer.parseInt(args[5]));
        peers.warmUp(Math.min(operations, 100_000));
        System.out.println("reply ready");
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
        while (requests.readLine() != null) {
            double nanos = peers.round(operations);
            System.out.print("reply ");
            System.out.println(nanos);
        }
        System.exit(0);
    }

    private void warmUp(long operations) throws Exception {
        millisecond = 1000;
        for (long start = System.nanoTime(); System.nanoTime() - start < WARM_UP_NANOS; ) {
            round(operations);
        }
        millisecond = 1_000_000;
    }

    private double round(long operations) throws Exception {
        switch (workload) {
            case "flood": return timeUntilAllRan(operations, () -> flood(operations));
            case "futures": return time(operations, () -> futures(operations));
            case "task-set": return time(operations, () -> taskSets(operations));
            case "round-trip-p50": return roundTrips((int) operations, 50);
            case "round-trip-p99": return roundTrips((int) operations, 99);
            case "burst": return timeUntilAllRan(operations, () -> burst(operations));
            case "burst-cold":
                pool.shutdown();
                pool.awaitTermination(1, TimeUnit.MINUTES);
                counters.clear();
                pool = newPool();
                return timeUntilAllRan(operations, () -> burst(operations));
            case "trickle": return timeUntilAllRan(operations, () -> trickle(operations));
            case "priority-flood": return timeUntilAllRan(operations, () -> priorityFlood(operations));
            case "urgent-wait": return urgentWaits((int) operations);
            case "cancelled-timers": return time(operations, () -> setAndCancel((int) operations));
            case "timer-lateness": return lateness((int) operations);
            case "fan-out": return timeUntilAllRan(operations, () -> fanOut(operations));
            case "join": return time(operations, () -> joinTree(operations));
            case "graph-chain": return time(operations, () -> new Graphs(pool).chain(operations));
            case "graph-tree": return time(operations, () -> new Graphs(pool).tree(operations));
            case "graph-grid": return time(operations, () -> new Graphs(pool).grid(operations));
            default: throw new IllegalArgumentException(workload);
        }
    }

    private ExecutorService newPool() {
        if (contender.equals("forkjoin")) {
            // First in, first out is the mode that the JDK advises for tasks that are never joined.
            boolean neverJoined = workload.equals("flood") || workload.equals("trickle") || workload.startsWith("graph");
            return new ForkJoinPool(workers, owner -> new ForkWorker(owner, newCounter()), null, neverJoined);
        }
        if (contender.equals("scheduled")) {
            ScheduledThreadPoolExecutor timers =
                    new ScheduledThreadPoolExecutor(workers, body -> new Worker(body, newCounter()));
            // Otherwise a cancelled timer keeps its memory until it is due.
            timers.setRemoveOnCancelPolicy(true);
            return timers;
        }
        BlockingQueue<Runnable> queue = newQueue();
        RejectedExecutionHandler waitForRoom = (task, executor) -> {
            try {
                queue.put(task);
            } catch (InterruptedException interrupted) {
                throw new RejectedExecutionException(interrupted);
            }
        };
        ThreadPoolExecutor executor = new ThreadPoolExecutor(
                workers, workers, 60, TimeUnit.SECONDS, queue, body -> new Worker(body, newCounter()), waitForRoom);
        // Core threads that time out are how this pool grows before it queues, and shrinks again.
        executor.allowCoreThreadTimeOut(workload.startsWith("burst"));
        return executor;
    }

    private BlockingQueue<Runnable> newQueue() {
        switch (contender) {
            case "tpe-array": return new ArrayBlockingQueue<>(capacity);
            case "tpe-linked": return new LinkedBlockingQueue<>(capacity);
            case "tpe-direct": return new SynchronousQueue<>();
            case "tpe-heap": return new PriorityBlockingQueue<>();
            default: throw new IllegalArgumentException(contender);
        }
    }

    private void flood(long tasks) throws InterruptedException {
        List<Thread> threads = new ArrayList<>();
        for (int producer = 0; producer < producers; producer++) {
            long share = (tasks + producer) / producers;
            threads.add(new Thread(() -> produce(pool, share)));
        }
        threads.forEach(Thread::start);
        for (Thread thread : threads) {
            thread.join();
        }
    }

    private static void produce(Executor pool, long tasks) {
        for (long task = 0; task < tasks; task++) {
            pool.execute(Peers::tick);
        }
    }

    private void futures(long tasks) throws Exception {
        long sum = 0;
        for (long first = 0; first < tasks; first += FUTURES_BATCH) {
            sum += echoAll(first, Math.min(tasks, first + FUTURES_BATCH));
        }
        check(sum, tasks * (tasks - 1) / 2);
    }

    private long echoAll(long first, long end) throws Exception {
        List<Future<Long>> futures = new ArrayList<>(FUTURES_BATCH);
        for (long number = first; number < end; number++) {
            futures.add(echo(number));
        }
        long sum = 0;
        for (Future<Long> future : futures) {
            sum += future.get();
        }
        return sum;
    }

    private Future<Long> echo(long number) {
        return pool.submit(() -> number);
    }

    private void taskSets(long tasks) throws Exception {
        long sum = 0;
        for (long first = 0; first < tasks; first += FUTURES_BATCH) {
            sum += echoInFinishingOrder(first, Math.min(tasks, first + FUTURES_BATCH));
        }
        check(sum, tasks * (tasks - 1) / 2);
    }

    private long echoInFinishingOrder(long first, long end) throws Exception {
        CompletionService<Long> set = new ExecutorCompletionService<>(pool);
        for (long number = first; number < end; number++) {
            long echoed = number;
            set.submit(() -> echoed);
        }
        long sum = 0;
        for (long left = end - first; left > 0; left--) {
            sum += set.take().get();
        }
        return sum;
    }

    private double roundTrips(int trips, int percentile) throws Exception {
        long[] latencies = new long[trips];
        for (int number = 0; number < trips; number++) {
            long start = System.nanoTime();
            long echoed = echo(number).get();
            latencies[number] = System.nanoTime() - start;
            check(echoed, number);
        }
        return percentile(latencies, percentile);
    }

    private static long percentile(long[] values, int percentile) {
        Arrays.sort(values);
        return values[(int) ((long) values.length * percentile / 100)];
    }

    private void priorityFlood(long tasks) {
        for (long task = 0; task < tasks; task++) {
            pool.execute(new Ranked((int) (task % 3), task, Peers::tick));
        }
    }

    private double urgentWaits(int probes) throws Exception {
        BlockingQueue<Runnable> queue = ((ThreadPoolExecutor) pool).getQueue();
        long[] waits = new long[probes];
        long earlier = ticks();
        long lowTasks = 0;
        for (int probe = 0; probe < probes; probe++) {
            for (int added = 0; added < capacity && queue.size() < capacity; added++) {
                pool.execute(new Ranked(LOW, lowTasks++, this::lowTask));
            }
            sleep(millisecond * (100 + probe % 100) / 1000);
            long start = System.nanoTime();
            FutureTask<Long> urgent = new FutureTask<>(() -> System.nanoTime() - start);
            pool.execute(new Ranked(HIGH, probe, urgent));
            waits[probe] = urgent.get();
        }
        awaitTicks(earlier + lowTasks);
        return percentile(waits, 99);
    }

    private void lowTask() {
        for (long start = System.nanoTime(); System.nanoTime() - start < millisecond / 10; ) {
            Thread.onSpinWait();
        }
        tick();
    }

    private void setAndCancel(int count) {
        ScheduledThreadPoolExecutor scheduler = (ScheduledThreadPoolExecutor) pool;
        Future<?>[] timers = new Future<?>[count];
        for (int timer = 0; timer < count; timer++) {
            timers[timer] = scheduler.schedule(Peers::tick, 600_000 + scatter(timer, 60_000), TimeUnit.MILLISECONDS);
        }
        check(scheduler.getQueue().size(), count);
        for (Future<?> timer : timers) {
            timer.cancel(false);
        }
        check(scheduler.getQueue().size(), 0);
    }

    private double lateness(int count) throws Exception {
        ScheduledExecutorService scheduler = (ScheduledExecutorService) pool;
        long span = 1000 * millisecond;
        long first = System.nanoTime() + 50 * millisecond;
        List<Future<Long>> timers = new ArrayList<>(count);
        for (int timer = 0; timer < count; timer++) {
            long due = first + span * scatter(timer, count) / count;
            timers.add(scheduler.schedule(() -> System.nanoTime() - due, due - System.nanoTime(), TimeUnit.NANOSECONDS));
        }
        sleep(first + span - System.nanoTime());
        long[] lateness = new long[count];
        for (int timer = 0; timer < count; timer++) {
            lateness[timer] = timers.get(timer).get();
            check(Math.min(lateness[timer], 0), 0);
        }
        return percentile(lateness, 99);
    }

    /** Spreads consecutive numbers below the limit, so that timers are not set in the order due. */
    private static long scatter(long number, long limit) {
        return number * 7919 % limit;
    }

    private void burst(long tasks) {
        for (long task = 0; task < tasks; task++) {
            pool.execute(() -> {
                sleep(5 * millisecond);
                tick();
            });
        }
    }

    private void trickle(long tasks) {
        for (long task = 0; task < tasks; task++) {
            pool.execute(Peers::tick);
            sleep(millisecond);
        }
    }

    /** Thread.sleep rounds to milliseconds, and one park can end early on a leftover permit. */
    private static void sleep(long nanos) {
        long end = System.nanoTime() + nanos;
        for (long left = nanos; left > 0; left = end - System.nanoTime()) {
            LockSupport.parkNanos(left);
        }
    }

    /** Waits on a latch: `invoke` would let this thread work too, beyond the worker count. */
    private void fanOut(long nodes) throws InterruptedException {
        CountDownLatch done = new CountDownLatch(1);
        pool.execute(() -> {
            new Spawn(null, nodes).invoke();
            done.countDown();
        });
        done.await();
    }

    private void joinTree(long joins) throws Exception {
        check(pool.submit(() -> Sum.sum(0, joins + 1)).get(), joins * (joins + 1) / 2);
    }

    /** The sequence number keeps equal priorities in order, as PriorityBlockingQueue's docs advise. */
    private static final class Ranked implements Runnable, Comparable<Ranked> {
        private final int priority;
        private final long sequence;
        private final Runnable body;

        Ranked(int priority, long sequence, Runnable body) {
            this.priority = priority;
            this.sequence = sequence;
            this.body = body;
        }

        @Override
        public void run() {
            body.run();
        }

        @Override
        public int compareTo(Ranked other) {
            return priority != other.priority ? other.priority - priority : Long.compare(sequence, other.sequence);
        }
    }

    /** Like a spawn in a scope: nobody joins it, and the root completes after its last descendant. */
    private static final class Spawn extends CountedCompleter<Void> {
        private final long nodes;

        Spawn(Spawn parent, long nodes) {
            super(parent, (int) Math.min(2, nodes - 1));
            this.nodes = nodes;
        }

        @Override
        public void compute() {
            tick();
            if (nodes > 1) {
                new Spawn(this, nodes / 2).fork();
            }
            if (nodes > 2) {
                new Spawn(this, (nodes - 1) / 2).fork();
            }
            propagateCompletion();
        }
    }

    /** The result is a field, since RecursiveTask would box it. */
    private static final class Sum extends RecursiveAction {
        private final long start;
        private final long end;
        private long result;

        Sum(long start, long end) {
            this.start = start;
            this.end = end;
        }

        @Override
        protected void compute() {
            result = sum(start, end);
        }

        static long sum(long start, long end) {
            if (end - start == 1) {
                return start;
            }
            long middle = start + (end - start) / 2;
            Sum right = new Sum(middle, end);
            right.fork();
            long left = sum(start, middle);
            if (right.tryUnfork()) {
                return left + sum(middle, end);
            }
            right.join();
            return left + right.result;
        }
    }

    private interface Work {
        void run() throws Exception;
    }

    private static double time(long operations, Work work) throws Exception {
        long start = System.nanoTime();
        work.run();
        return (double) (System.nanoTime() - start) / operations;
    }

    private double timeUntilAllRan(long tasks, Work submitAll) throws Exception {
        long expected = ticks() + tasks;
        return time(tasks, () -> {
            submitAll.run();
            awaitTicks(expected);
        });
    }

    private void awaitTicks(long expected) {
        long seen = ticks();
        long lastProgress = System.nanoTime();
        while (seen < expected && System.nanoTime() - lastProgress < STALL_NANOS) {
            LockSupport.parkNanos(POLL_NANOS);
            long count = ticks();
            if (count > seen) {
                seen = count;
                lastProgress = System.nanoTime();
            }
        }
        check(seen, expected);
    }

    static void check(long actual, long expected) {
        if (actual != expected) {
            throw new AssertionError("got " + actual + ", expected " + expected);
        }
    }

    private static void tick() {
        Thread thread = Thread.currentThread();
        (thread instanceof Worker ? ((Worker) thread).counter : ((ForkWorker) thread).counter).increment();
    }

    private long ticks() {
        long total = 0;
        for (Counter counter : counters) {
            total += counter.get();
        }
        return total;
    }

    private Counter newCounter() {
        Counter counter = new Counter();
        counters.add(counter);
        return counter;
    }

    /** One thread's finished tasks, in the middle of an array so as to share no cache line. */
    private static final class Counter {
        private static final int MIDDLE = 16;
        private final AtomicLongArray padded = new AtomicLongArray(2 * MIDDLE);

        void increment() {
            padded.setOpaque(MIDDLE, padded.getPlain(MIDDLE) + 1);
        }

        long get() {
            return padded.getOpaque(MIDDLE);
        }
    }

    private static final class Worker extends Thread {
        final Counter counter;

        Worker(Runnable body, Counter counter) {
            super(body);
            this.counter = counter;
        }
    }

    private static final class ForkWorker extends ForkJoinWorkerThread {
        final Counter counter;

        ForkWorker(ForkJoinPool pool, Counter counter) {
            super(pool);
            this.counter = counter;
        }
    }
}

import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ScheduledFuture;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/**
 * Prints what ScheduledThreadPoolExecutor does in one random scenario for each seed, in the format
 * that scheduled_traces.txt describes. To record some and replay them on millpond:
 *
 * <pre>
 * java tests/jdk/ScheduledRecorder.java 1 2 3 > target/scheduled.txt
 * JDK_SCHEDULED_TRACES=target/scheduled.txt cargo test --test jdk_scheduled
 * </pre>
 */
public final class ScheduledRecorder {
    private static final long FIRST_TICK_NANOS = 2_000_000;
    private static final long HOUR_NANOS = TimeUnit.HOURS.toNanos(1);
    private static final int NEVER = -1;

    /** The machine stalled while timers were set, so the order in which they fall due is unknown. */
    private static final class Stalled extends Exception {}

    private enum Kind {
        ONCE(""),
        FAST_RATE("/fast"),
        FAST_DELAY("/pause"),
        SLOW_RATE("/slow");

        final String suffix;

        Kind(String suffix) {
            this.suffix = suffix;
        }
    }

    /** A task or a series. Each run blocks its worker until released. */
    private final class Job implements Runnable {
        final int id = jobsMade++;
        final Kind kind;
        final int ticks;
        final Semaphore release = new Semaphore(0);
        final AtomicInteger runs = new AtomicInteger();
        volatile boolean throwing;
        ScheduledFuture<?> future;
        boolean handedBack;

        Job(Kind kind, int ticks) {
            this.kind = kind;
            this.ticks = ticks;
        }

        @Override
        public void run() {
            runs.incrementAndGet();
            running.put(id, this);
            release.acquireUninterruptibly();
            if (throwing) {
                throw new IllegalStateException("task " + id);
            }
        }

        void schedule() {
            long delay = ticks == NEVER ? HOUR_NANOS : ticks * tick;
            TimeUnit nanos = TimeUnit.NANOSECONDS;
            future = switch (kind) {
                case ONCE -> pool.schedule(this, delay, nanos);
                case FAST_RATE -> pool.scheduleAtFixedRate(this, delay, tick, nanos);
                case FAST_DELAY -> pool.scheduleWithFixedDelay(this, delay, tick, nanos);
                case SLOW_RATE -> pool.scheduleAtFixedRate(this, delay, HOUR_NANOS, nanos);
            };
        }

        boolean isRunning() {
            return running.containsKey(id);
        }

        boolean isOver() {
            return handedBack || future.isDone();
        }

        @Override
        public String toString() {
            return id + "@" + (ticks == NEVER ? "never" : ticks) + kind.suffix;
        }
    }

    private final List<Job> accepted = new ArrayList<>();
    private final ConcurrentSkipListMap<Integer, Job> running = new ConcurrentSkipListMap<>();
    private final StringBuilder trace = new StringBuilder();
    private final SplittableRandom random;
    private final ScheduledThreadPoolExecutor pool;
    private final long tick;
    private int jobsMade;
    private boolean stopped;

    public static void main(String[] seeds) {
        if (seeds.length == 0) {
            System.err.println("usage: java ScheduledRecorder.java SEED...");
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
            String trace = record(seed);
            if (trace.equals(record(seed))) {
                return trace;
            }
        }
        throw new IllegalStateException("seed " + seed + " keeps giving different traces");
    }

    private static String record(long seed) {
        for (long tick = FIRST_TICK_NANOS; ; tick *= 2) {
            ScheduledRecorder recorder = new ScheduledRecorder(seed, tick);
            try {
                return recorder.play();
            } catch (Stalled stalled) {
                recorder.pool.shutdownNow();
                recorder.accepted.forEach(job -> job.release.release());
            }
        }
    }

    private ScheduledRecorder(long seed, long tick) {
        this.tick = tick;
        random = new SplittableRandom(seed);
        pool = new ScheduledThreadPoolExecutor(random.nextInt(1, 4), worker -> {
            Thread thread = new Thread(worker);
            thread.setDaemon(true);
            return thread;
        });
        pool.setRemoveOnCancelPolicy(true);
        trace.append("pool workers=" + pool.getCorePoolSize() + "\n");
    }

    private String play() throws Stalled {
        for (int steps = random.nextInt(10, 30); steps > 0; steps--) {
            int roll = random.nextInt(100);
            if (roll < 25 || accepted.isEmpty()) {
                schedule(false);
            } else if (roll < 45) {
                cancel(pick(accepted));
            } else {
                endSomething();
            }
        }
        if (random.nextBoolean()) {
            schedule(true);
        } else {
            shutDown();
        }
        while (!pool.isTerminated()) {
            int roll = random.nextInt(100);
            if (roll < 10) {
                shutDown();
            } else if (roll < 20) {
                schedule(false);
            } else {
                endSomething();
            }
        }
        schedule(false);
        return trace.toString();
    }

    private void schedule(boolean thenShutDown) throws Stalled {
        List<Job> jobs = new ArrayList<>();
        for (int count = random.nextInt(1, 5); count > 0; count--) {
            // Whether a series got a run in just before the shutdown would depend on timing.
            boolean periodic = !thenShutDown && random.nextInt(3) == 0;
            Kind kind = periodic ? Kind.values()[random.nextInt(1, 4)] : Kind.ONCE;
            jobs.add(new Job(kind, random.nextInt(NEVER, 4)));
        }
        List<String> results = new ArrayList<>();
        long start = System.nanoTime();
        for (Job job : jobs) {
            try {
                job.schedule();
                accepted.add(job);
                results.add("ok");
            } catch (RejectedExecutionException refused) {
                results.add("shut-down");
            }
        }
        if (System.nanoTime() - start >= tick && !pool.isShutdown()) {
            throw new Stalled();
        }
        if (thenShutDown) {
            pool.shutdown();
        }
        log((thenShutDown ? "schedule_and_shutdown " : "schedule ") + commaSeparated(jobs), commaSeparated(results));
    }

    /** Ends a run, or else withdraws what is keeping the pool alive. */
    private void endSomething() {
        if (running.isEmpty()) {
            List<Job> waiting = those(job -> !job.isOver());
            cancel(pick(waiting.isEmpty() ? accepted : waiting));
            return;
        }
        Job job = pick(those(Job::isRunning));
        // Java would make up this series' missed ticks ahead of the due tasks. Millpond skips them.
        if (job.kind == Kind.FAST_RATE && !job.isOver() && !those(this::isDue).isEmpty()) {
            cancel(job);
            return;
        }
        // A throw would end a series in Java, but not in millpond.
        job.throwing = job.kind == Kind.ONCE && random.nextInt(7) == 0;
        running.remove(job.id);
        job.release.release();
        log((job.throwing ? "panic " : "finish ") + job.id, "-");
    }

    private void cancel(Job job) {
        job.future.cancel(false);
        // Java also calls a running task cancelled. Millpond answers whether it will never start.
        boolean neverStarts = job.future.isCancelled() && job.runs.get() == 0;
        log("cancel " + job.id, job.kind == Kind.ONCE ? neverStarts : "-");
    }

    private void shutDown() {
        if (random.nextBoolean()) {
            pool.shutdown();
            log("shutdown", "-");
            return;
        }
        stopped = true;
        List<Runnable> unstarted = pool.shutdownNow();
        List<Job> jobs = those(job -> unstarted.contains((Object) job.future));
        jobs.forEach(job -> job.handedBack = true);
        log("shutdown_now", commaSeparated(
                jobs.stream().filter(job -> job.kind == Kind.ONCE).map(job -> job.id).toList()));
    }

    private void log(String operation, Object result) {
        awaitSettled();
        boolean draining = state().equals("shutdown");
        int series = those(job -> job.kind != Kind.ONCE && (job.isRunning() || !job.isOver())).size();
        trace.append(operation + " -> " + result
                + " | state=" + state()
                + " later=" + those(job -> job.kind == Kind.ONCE && isQueued(job) && !isDue(job)).size()
                + (draining ? "" : " due=" + those(this::isDue).size() + " series=" + series)
                + " started=" + accepted.stream().mapToInt(job -> job.runs.get()).sum()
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

    private boolean isQueued(Job job) {
        return pool.getQueue().contains((Object) job.future);
    }

    private boolean isDue(Job job) {
        return isQueued(job) && job.future.getDelay(TimeUnit.NANOSECONDS) <= 0;
    }

    /** Whether nothing will change for most of an hour. */
    private boolean isSettled() {
        // Read first, so that a job on its way from the queue to a worker is seen twice or not at all.
        List<Job> queued = those(this::isQueued);
        List<Job> blocked = those(Job::isRunning);
        boolean workerIsFree = blocked.size() < pool.getCorePoolSize();
        for (Job job : accepted) {
            if (queued.contains(job)) {
                long left = job.future.getDelay(TimeUnit.NANOSECONDS);
                boolean staysQueued = left > HOUR_NANOS / 2 || (left <= 0 && !workerIsFree);
                if (!staysQueued || blocked.contains(job)) {
                    return false;
                }
            } else if (!blocked.contains(job) && !job.isOver()) {
                return false;
            }
        }
        boolean aboutToTerminate = pool.isShutdown() && queued.isEmpty() && blocked.isEmpty();
        return !aboutToTerminate || pool.isTerminated();
    }

    private void awaitSettled() {
        long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(60);
        while (!isSettled()) {
            if (System.nanoTime() - deadline > 0) {
                throw new IllegalStateException("the pool did not settle after:\n" + trace);
            }
            LockSupport.parkNanos(50_000);
        }
    }

    private List<Job> those(Predicate<Job> wanted) {
        return accepted.stream().filter(wanted).toList();
    }

    private Job pick(List<Job> jobs) {
        return jobs.get(random.nextInt(jobs.size()));
    }

    private static String commaSeparated(Collection<?> items) {
        return items.isEmpty()
                ? "-"
                : items.stream().map(Object::toString).collect(Collectors.joining(","));
    }
}

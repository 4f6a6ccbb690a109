package felloe.tests;

import felloe.ArgumentException;
import felloe.Device;
import felloe.Felloe;
import felloe.Scope;
import felloe.Size;
import felloe.Tensor;
import java.io.IOException;
import java.nio.FloatBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Soak [SECONDS [THREADS]]: runs every operation from several threads on Linux, and fails if native memory grows. */
public final class Soak {
    private static final int ROUNDS = 10;
    // They fill the allocators' pools and the compiler's caches.
    private static final int WARM_ROUNDS = 3;
    private static final long ALLOWED_GROWTH = 8 << 20;

    private final Device cpu = Felloe.device("cpu");
    private final Tensor shared = Calls.random(4, 3, 16, 16);
    private final FloatBuffer expected = step();

    private Soak() {}

    private FloatBuffer step() {
        Size one = Size.of(1);
        Size two = Size.of(2);
        Size none = Size.of(0);
        try (Scope scope = Scope.open()) {
            Tensor w = Calls.random(8, 3, 3, 3);
            Tensor a = cpu.conv2d(shared, w, one, one);
            Tensor dy;
            try (Scope inner = Scope.open()) {
                Tensor b = cpu.lrn(cpu.relu(a), 3, 1e-4, 0.75, 1);
                Tensor c = cpu.softmax(cpu.tanh(cpu.sigmoid(cpu.maxPool2d(b, two, two, none))), 1);
                Tensor d = cpu.maxPool2dBackward(cpu.softmaxBackward(c, c, 1), b, two, two, none);
                Tensor e = cpu.avgPool2dBackward(cpu.avgPool2d(d, two, two, none), d, two, two, none);
                dy = inner.escape(cpu.lrnBackward(
                        cpu.tanhBackward(cpu.sigmoidBackward(cpu.reluBackward(e, a), a), a), a, 3, 1e-4, 0.75, 1));
            }
            try {
                cpu.softmax(dy, 9);
                throw new AssertionError("a bad axis was taken");
            } catch (ArgumentException refused) {
                Tensor dw = cpu.conv2dBackward(dy, shared, w, one, one).dw();
                Tensor.of(shared.view(), shared.shape());
                return dw.copyTo(FloatBuffer.allocate(8 * 3 * 3 * 3)).flip();
            }
        }
    }

    private long run(long until) {
        long steps = 0;
        // Only once: a view holds a closed tensor for as long as the collector likes.
        try (Tensor viewed = cpu.relu(shared)) {
            viewed.view();
        }
        for (; System.nanoTime() < until; steps++) {
            if (!step().equals(expected)) {
                throw new AssertionError("a step gave other values than the first");
            }
        }
        return steps;
    }

    /** Swapped pages count and libraries' pages do not, or the system's reclaiming them would hide a leak. */
    private static long residentBytes() throws IOException {
        return 1024
                * Files.readAllLines(Path.of("/proc/self/status")).stream()
                        .filter(line -> line.startsWith("RssAnon:") || line.startsWith("VmSwap:"))
                        .mapToLong(line -> Long.parseLong(line.split("\\s+")[1]))
                        .sum();
    }

    public static void main(String[] arguments) throws IOException, InterruptedException, ExecutionException {
        double seconds = arguments.length > 0 ? Double.parseDouble(arguments[0]) : 600;
        int threads = arguments.length > 1 ? Integer.parseInt(arguments[1]) : 4;
        Soak soak = new Soak();
        long warmTensors = 0;
        long warmResident = 0;
        long tensors = 0;
        long resident = 0;
        System.out.printf("%9s %13s %13s%n", "steps", "tensor bytes", "resident MiB");
        for (int round = 0; round < ROUNDS; round++) {
            long until = System.nanoTime() + (long) (seconds / ROUNDS * 1e9);
            // New threads each round, so that what a thread leaves behind counts too.
            ExecutorService pool = Executors.newFixedThreadPool(threads);
            long steps = 0;
            try {
                for (Future<Long> done :
                        pool.invokeAll(Collections.<Callable<Long>>nCopies(threads, () -> soak.run(until)))) {
                    steps += done.get();
                }
            } finally {
                pool.shutdown();
            }
            // Views hold their tensors until they are collected.
            System.gc();
            Thread.sleep(500);
            tensors = Felloe.liveBytes();
            resident = residentBytes();
            if (round < WARM_ROUNDS) {
                warmTensors = tensors;
                warmResident = Math.max(warmResident, resident);
            }
            System.out.printf("%9d %13d %13.1f%n", steps, tensors, resident / 1048576.0);
        }
        boolean grew = tensors > warmTensors || resident - warmResident > ALLOWED_GROWTH;
        System.out.println(grew ? "FAILED: native memory grew" : "passed");
        System.exit(grew ? 1 : 0);
    }
}

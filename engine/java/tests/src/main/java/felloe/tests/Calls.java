package felloe.tests;

import felloe.Device;
import felloe.Felloe;
import felloe.Scope;
import felloe.Size;
import felloe.Tensor;
import java.util.Arrays;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.State;

/** JMH's benchmarks. Each call's time includes freeing its result. */
@State(org.openjdk.jmh.annotations.Scope.Thread)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.MICROSECONDS)
public class Calls {
    private final Device cpu = Felloe.device("cpu");
    private final Tensor tiny = random(1, 1, 2, 2);
    private final Tensor images = random(8, 64, 56, 56);
    private final Tensor filters = random(64, 64, 3, 3);

    static Tensor random(long... shape) {
        Random random = new Random(0);
        float[] values = new float[(int) Arrays.stream(shape).reduce(1, Math::multiplyExact)];
        for (int index = 0; index < values.length; index++) {
            values[index] = (float) random.nextGaussian();
        }
        return Tensor.of(values, shape);
    }

    @Benchmark
    public void tinyRelu() {
        cpu.relu(tiny).close();
    }

    @Benchmark
    public void tinyConvolutionInAScope() {
        try (Scope scope = Scope.open()) {
            cpu.conv2d(tiny, tiny, Size.of(1), Size.of(0));
        }
    }

    @Benchmark
    public void largeConvolution() {
        cpu.conv2d(images, filters, Size.of(1), Size.of(1)).close();
    }
}

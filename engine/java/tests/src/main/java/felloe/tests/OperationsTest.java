package felloe.tests;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.DynamicTest.dynamicTest;

import felloe.ArgumentException;
import felloe.Device;
import felloe.DeviceException;
import felloe.Felloe;
import felloe.Gradients;
import felloe.PluginException;
import felloe.Scope;
import felloe.Size;
import felloe.Tensor;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Properties;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.api.io.TempDir;

/** Each operation on each device, against the values of the Python tests' reference. */
class OperationsTest {
    private record Case(Properties all, int number) {
        String text(String key) {
            return all.getProperty(number + "." + key);
        }

        double[] numbers(String key) {
            return Arrays.stream(text(key).split(" "))
                    .mapToDouble(Double::parseDouble)
                    .toArray();
        }

        double number(String key) {
            return numbers(key)[0];
        }

        long[] integers(String key) {
            return Arrays.stream(numbers(key)).mapToLong(value -> (long) value).toArray();
        }

        Size size(String key) {
            long[] sides = integers(text(key) == null ? "kernel" : key);
            return new Size(sides[0], sides[sides.length - 1]);
        }

        Tensor tensor(String key) {
            double[] numbers = numbers(key);
            float[] values = new float[numbers.length];
            IntStream.range(0, values.length).forEach(index -> values[index] = (float) numbers[index]);
            return Tensor.of(values, integers(key + ".shape"));
        }

        void expect(String key, Tensor actual) {
            assertArrayEquals(integers(key + ".shape"), actual.shape(), key);
            double[] expected = numbers(key);
            float[] values = actual.toArray();
            for (int index = 0; index < expected.length; index++) {
                assertEquals(expected[index], values[index], 1e-5 * Math.max(1, Math.abs(expected[index])), key);
            }
        }
    }

    @TestFactory
    Stream<DynamicTest> forwardAndBackwardMatchTheReference() throws IOException {
        Properties all = new Properties();
        try (InputStream stream = getClass().getResourceAsStream("/cases.properties")) {
            all.load(stream);
        }
        return Felloe.devices().stream()
                .flatMap(device -> IntStream.range(0, Integer.parseInt(all.getProperty("cases")))
                        .mapToObj(number -> new Case(all, number))
                        .map(each ->
                                dynamicTest(each.text("name") + " on " + device.name(), () -> check(device, each))));
    }

    private static void check(Device device, Case each) {
        try (Scope scope = Scope.open()) {
            Tensor x = each.tensor("x");
            Tensor dy = each.tensor("dy");
            switch (each.text("name")) {
                case "sigmoid" -> {
                    each.expect("y", device.sigmoid(x));
                    each.expect("dx", device.sigmoidBackward(dy, x));
                }
                case "relu" -> {
                    each.expect("y", device.relu(x));
                    each.expect("dx", device.reluBackward(dy, x));
                }
                case "tanh" -> {
                    each.expect("y", device.tanh(x));
                    each.expect("dx", device.tanhBackward(dy, x));
                }
                case "softmax" -> {
                    each.expect("y", device.softmax(x, (int) each.number("axis")));
                    each.expect("dx", device.softmaxBackward(dy, x, (int) each.number("axis")));
                }
                case "lrn" -> {
                    long size = each.integers("size")[0];
                    each.expect("y", device.lrn(x, size, each.number("alpha"), each.number("beta"), each.number("k")));
                    each.expect(
                            "dx",
                            device.lrnBackward(
                                    dy, x, size, each.number("alpha"), each.number("beta"), each.number("k")));
                }
                case "conv2d" -> {
                    Tensor w = each.tensor("w");
                    each.expect("y", device.conv2d(x, w, each.size("stride"), each.size("padding")));
                    Gradients gradients = device.conv2dBackward(dy, x, w, each.size("stride"), each.size("padding"));
                    each.expect("dx", gradients.dx());
                    each.expect("dw", gradients.dw());
                }
                case "max_pool2d" -> {
                    each.expect(
                            "y", device.maxPool2d(x, each.size("kernel"), each.size("stride"), each.size("padding")));
                    each.expect(
                            "dx",
                            device.maxPool2dBackward(
                                    dy, x, each.size("kernel"), each.size("stride"), each.size("padding")));
                }
                case "avg_pool2d" -> {
                    each.expect(
                            "y", device.avgPool2d(x, each.size("kernel"), each.size("stride"), each.size("padding")));
                    each.expect(
                            "dx",
                            device.avgPool2dBackward(
                                    dy, x, each.size("kernel"), each.size("stride"), each.size("padding")));
                }
                default -> throw new AssertionError("no Java test for " + each.text("name"));
            }
        }
    }

    @Test
    void theJvmKeepsItsSignalsWhenDriversHaveRun() {
        try (Tensor x = Tensor.of(new float[] {0}, 1)) {
            for (Device device : Felloe.devices()) {
                int zero = (int) device.relu(x).toArray()[0];
                assertThrows(ArithmeticException.class, () -> Integer.toString(1 / zero), device.name());
            }
        }
    }

    @Test
    void aBadArgumentHasTheNativeMessage() {
        try (Tensor x = Tensor.of(new float[] {1, 2}, 2)) {
            ArgumentException error = assertThrows(
                    ArgumentException.class, () -> Felloe.device("cpu").softmax(x, 3));
            assertTrue(error.getMessage().startsWith("softmax: axis is 3"), error.getMessage());
        }
    }

    @Test
    void aMissingDeviceIsNeverReplaced() {
        assertEquals(Felloe.device("cpu"), Felloe.device("cpu:0"));
        for (String name : new String[] {"cpu:1", "cpu\0", "", "cuda:99", "日本"}) {
            assertThrows(DeviceException.class, () -> Felloe.device(name), name);
        }
        assertTrue(assertThrows(DeviceException.class, () -> Felloe.device("日本"))
                .getMessage()
                .contains("日本"));
    }

    @Test
    void aFileThatIsNoPlugInIsRefused(@TempDir Path folder) throws IOException {
        Path file = Files.writeString(folder.resolve("text"), "text");
        assertThrows(PluginException.class, () -> Felloe.loadPlugin(file));
    }
}

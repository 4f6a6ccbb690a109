package felloe.tests;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import felloe.Device;
import felloe.Felloe;
import felloe.FreedTensorException;
import felloe.Padding;
import felloe.Pooling;
import felloe.Scope;
import felloe.Size;
import felloe.Tensor;
import felloe.Window;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** That each argument of the forward-only operations arrives in its place. The Python tests check their arithmetic. */
class InferenceTest {
    private static void expect(Tensor actual, String shape, float... values) {
        assertEquals(
                shape + Arrays.toString(values), Arrays.toString(actual.shape()) + Arrays.toString(actual.toArray()));
    }

    @ParameterizedTest
    @MethodSource("felloe.Felloe#devices")
    void eachGivesTheValuesOfItsDefinition(Device device) {
        long before = Felloe.liveBytes();
        try (Scope scope = Scope.open()) {
            Tensor x = Tensor.of(new float[] {1, 2, 3, 4, 5, 6}, 2, 3);
            Tensor image = x.reshape(1, 1, 2, 3);
            Tensor two = Tensor.of(new float[] {2}, 1);
            Window window = new Window(new Size(2, 1), new Size(1, 2), new Size(1, 0), new Size(0, 1));
            Tensor w = Tensor.of(new float[] {1, 10}, 1, 1, 1, 2);
            Tensor addend = Tensor.of(new float[] {-9, 0, 0, 0}, 1, 1, 2, 2);
            expect(device.convolve(image, w, two, addend, window, 1, -1, 60), "[1, 1, 2, 2]", -1, 2, 60, 7);
            expect(device.convolve(image, w, null, null, window, 1, 0, 99), "[1, 1, 2, 2]", 0, 0, 64, 5);
            Window apart = Window.of(Size.of(2), Size.of(0));
            expect(device.pool(image, Pooling.AVERAGE, new Size(1, 2), apart, true), "[1, 1, 1, 2]", 1.5f, 3);
            expect(device.pool(image, Pooling.MAX, Size.of(2), apart, false), "[1, 1, 1, 1]", 5);
            expect(device.matmul(x, x, false, true), "[2, 2]", 14, 32, 32, 77);
            expect(device.add(x, two), "[2, 3]", 3, 4, 5, 6, 7, 8);
            expect(device.subtract(x, two), "[2, 3]", -1, 0, 1, 2, 3, 4);
            expect(device.divide(x, two), "[2, 3]", 0.5f, 1, 1.5f, 2, 2.5f, 3);
            expect(device.sqrt(device.multiply(two, two)), "[1]", 2);
            expect(device.clip(x, 2, 5), "[2, 3]", 2, 2, 3, 4, 5, 5);
            expect(device.mean(image, 0, 2), "[1, 1, 1, 3]", 2.5f, 3.5f, 4.5f);
            expect(device.concat(List.of(device.slice(x, 1, 2, 2, -2), x), 1), "[2, 5]", 3, 1, 1, 2, 3, 6, 4, 4, 5, 6);
            expect(device.pad(two, new long[] {1}, new long[] {2}, Padding.CONSTANT, 7), "[4]", 7, 2, 7, 7);
            expect(device.transpose(x, 1, 0), "[3, 2]", 1, 4, 2, 5, 3, 6);
            expect(device.expand(two, 2, 1), "[2, 1]", 2, 2);
            x.close();
            expect(image, "[1, 1, 2, 3]", 1, 2, 3, 4, 5, 6);
            assertThrows(FreedTensorException.class, () -> device.concat(List.of(two, x), 0));
        }
        assertEquals(before, Math.max(before, Felloe.liveBytes()));
    }
}

package felloe.tests;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import felloe.ArgumentException;
import felloe.Tensor;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.ReadOnlyBufferException;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class TensorTest {
    static Stream<FloatBuffer> buffers() {
        return Stream.of(
                FloatBuffer.allocate(6),
                FloatBuffer.allocate(9).position(3).slice(),
                ByteBuffer.allocate(24).asFloatBuffer(),
                ByteBuffer.allocateDirect(24).order(ByteOrder.BIG_ENDIAN).asFloatBuffer(),
                ByteBuffer.allocateDirect(24).order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer());
    }

    @ParameterizedTest
    @MethodSource("buffers")
    void everyKindOfBufferIsReadAndWrittenFromItsPosition(FloatBuffer buffer) {
        buffer.put(new float[] {9, 1, 2, 3, 4, 9}).position(1).limit(5);
        try (Tensor plain = Tensor.of(buffer, 2, 2);
                Tensor readOnly = Tensor.of(buffer.asReadOnlyBuffer(), 4)) {
            assertEquals(1, buffer.position());
            assertArrayEquals(new float[] {1, 2, 3, 4}, plain.toArray());
            assertArrayEquals(new float[] {1, 2, 3, 4}, readOnly.toArray());
            assertEquals(6, plain.copyTo(buffer.clear().position(2)).position());
            assertEquals(FloatBuffer.wrap(new float[] {9, 1, 1, 2, 3, 4}), buffer.clear());
            assertThrows(ArgumentException.class, () -> plain.copyTo(buffer.position(3)));
        }
    }

    @Test
    void theRestOfAnArrayIsLeftToOtherThreads() {
        float[] shared = new float[1 << 16];
        CompletableFuture<Void> reading = CompletableFuture.runAsync(() -> {
            for (int round = 0; round < 2000; round++) {
                Tensor.of(FloatBuffer.wrap(shared, 0, 4), 4).close();
            }
        });
        for (int stored = 0; !reading.isDone(); stored = (stored + 1) % 1000) {
            shared[60000] = stored;
            Thread.yield();
            assertEquals(stored, shared[60000]);
        }
        reading.join();
    }

    @Test
    void scalarsAndEmptyTensorsHaveShapes() {
        try (Tensor scalar = Tensor.of(new float[] {7});
                Tensor empty = Tensor.of(new float[0], 0, 3)) {
            assertArrayEquals(new long[0], scalar.shape());
            assertArrayEquals(new float[] {7}, scalar.toArray());
            assertEquals("Tensor[0, 3]", empty.toString());
            assertArrayEquals(new float[0], empty.toArray());
        }
    }

    @Test
    void aShapeThatDoesNotFitIsRefused() {
        assertThrows(ArgumentException.class, () -> Tensor.of(new float[2], 3));
        assertThrows(ArgumentException.class, () -> Tensor.of(new float[0], -1));
        assertThrows(ArgumentException.class, () -> Tensor.of(new float[0], 1L << 40));
        assertThrows(ArgumentException.class, () -> Tensor.of(new float[1], 1, 1, 1, 1, 1, 1, 1, 1, 1));
    }

    @Test
    void aViewIsDirectAndCannotBeWritten() {
        try (Tensor tensor = Tensor.of(new float[] {1, 2}, 2)) {
            FloatBuffer view = tensor.view();
            assertTrue(view.isDirect());
            assertEquals(FloatBuffer.wrap(new float[] {1, 2}), view);
            assertThrows(ReadOnlyBufferException.class, () -> view.put(0, 5));
        }
    }
}

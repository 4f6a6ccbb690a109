package felloe.tests;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import felloe.Device;
import felloe.Felloe;
import felloe.FreedTensorException;
import felloe.Scope;
import felloe.Size;
import felloe.Tensor;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;

class MemoryTest {
    // Past what felloe and malloc keep for reuse, so that reading it after it is freed would end the JVM.
    private static final int UNMAPPED_WHEN_FREED = 34 << 20;

    private final Device cpu = Felloe.device("cpu");

    private static Tensor ones(int count) {
        float[] values = new float[count];
        Arrays.fill(values, 1);
        return Tensor.of(values, 1, 1, count);
    }

    @BeforeEach
    void collectEverything() throws InterruptedException {
        for (int attempt = 0; attempt < 600 && Felloe.liveBytes() > 0; attempt++) {
            System.gc();
            Thread.sleep(50);
        }
        assertEquals(0, Felloe.liveBytes());
    }

    @Test
    void nestedScopesFreeTheirOwnAtOnce() {
        Tensor kept;
        try (Scope outer = Scope.open()) {
            Tensor x = ones(1);
            Tensor escaped;
            try (Scope inner = Scope.open()) {
                kept = ones(10).keep();
                escaped = inner.escape(ones(100));
                inner.escape(x);
                inner.escape(kept);
                Tensor dropped = ones(1000);
                assertEquals(4444, Felloe.liveBytes(), dropped.toString());
            }
            assertEquals(444, Felloe.liveBytes(), x + " " + escaped);
        }
        assertEquals(40, Felloe.liveBytes());
        kept.close();
        kept.close();
        assertEquals(0, Felloe.liveBytes());
    }

    @Test
    void scopesMayCloseOutOfOrderAndOnAnotherThread() {
        Scope outer = Scope.open();
        Tensor first = ones(1);
        Scope inner = Scope.open();
        CompletableFuture.runAsync(outer::close).join();
        Tensor second = ones(10);
        assertEquals(40, Felloe.liveBytes(), first + " " + second);
        inner.close();
        try (Tensor third = ones(100)) {
            assertEquals(400, Felloe.liveBytes());
        }
    }

    @Test
    void anotherThreadIsOutsideAScope() {
        Tensor theirs;
        try (Scope scope = Scope.open()) {
            theirs = CompletableFuture.supplyAsync(() -> ones(1)).join();
        }
        assertEquals(1, theirs.toArray()[0]);
    }

    @Test
    void everyUseAfterFreeThrowsAndHoldsNothing() {
        try (Scope scope = Scope.open()) {
            Tensor live = ones(1);
            Tensor freed = ones(1);
            freed.close();
            Size one = Size.of(1);
            List<Executable> uses = List.of(
                    freed::shape,
                    freed::toArray,
                    freed::view,
                    freed::keep,
                    () -> freed.copyTo(FloatBuffer.allocate(1)),
                    () -> scope.escape(freed),
                    () -> cpu.relu(freed),
                    () -> cpu.reluBackward(freed, live),
                    () -> cpu.reluBackward(live, freed),
                    () -> cpu.conv2dBackward(live, live, freed, one, one));
            uses.forEach(use -> assertThrows(FreedTensorException.class, use));
            assertThrows(NullPointerException.class, () -> cpu.reluBackward(live, null));
            assertEquals("Tensor[closed]", freed.toString());
        }
        assertEquals(0, Felloe.liveBytes());
    }

    @Test
    void whatIsDroppedIsFreedEvenInsideAScope() throws InterruptedException {
        try (Scope scope = Scope.open()) {
            ones(1);
            collectEverything();
        }
    }

    @Test
    void aSliceOfAViewHoldsTheMemoryUntilItIsCollected() throws InterruptedException {
        Tensor tensor = ones(1000);
        FloatBuffer slice = tensor.view().position(999).slice();
        tensor.close();
        System.gc();
        Thread.sleep(200);
        assertEquals(4000, Felloe.liveBytes());
        assertEquals(1, slice.get(0));
        slice = null;
        collectEverything();
    }

    @Test
    void closingDuringACallWaitsForIt() throws InterruptedException {
        Tensor x = ones(UNMAPPED_WHEN_FREED);
        CountDownLatch running = new CountDownLatch(1);
        CompletableFuture<Void> calls =
                CompletableFuture.runAsync(() -> assertThrows(FreedTensorException.class, () -> {
                    while (true) {
                        cpu.relu(x).close();
                        running.countDown();
                    }
                }));
        running.await();
        Thread.sleep(5);
        x.close();
        calls.join();
        assertEquals(0, Felloe.liveBytes());
    }
}

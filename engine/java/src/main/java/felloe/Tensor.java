package felloe;

import com.sun.jna.Memory;
import com.sun.jna.Pointer;
import java.lang.ref.Reference;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.function.Function;

/**
 * Immutable float32 values in native memory, in row-major order, and tied to no device. Threads may share one.
 *
 * <p>It is freed at the first of: {@link #close}, the closing of its {@link Scope}, and garbage collection.
 */
public final class Tensor implements AutoCloseable {
    private static final int MOST_IN_A_VIEW = Integer.MAX_VALUE / Float.BYTES;

    final Handle handle;

    /** Takes over the native tensor that a call left in {@code result}. */
    Tensor(Pointer result) {
        handle = new Handle(result.getPointer(0), this);
        Scope.joinInnermost(handle);
    }

    /** Copies the values, which must be as many as the shape holds. No shape at all makes a scalar. */
    public static Tensor of(float[] values, long... shape) {
        return of(FloatBuffer.wrap(values), shape);
    }

    /** Copies the buffer's remaining values, and leaves its position. A direct one in native order is copied once. */
    public static Tensor of(FloatBuffer values, long... shape) {
        // Another thread may move the caller's position.
        FloatBuffer source = values.slice();
        if (source.isDirect() && source.order() == ByteOrder.nativeOrder()) {
            return create(source, shape);
        }
        if (source.remaining() > MOST_IN_A_VIEW) {
            throw new ArgumentException(
                    "Java can hand over at most " + MOST_IN_A_VIEW + " values; join smaller tensors");
        }
        // Given an array, JNA would copy all of it, and write all of it back over what other threads have stored.
        try (Memory staged = new Memory((source.remaining() + 1L) * Float.BYTES)) {
            return create(
                    floats(staged, 0, source.remaining())
                            .asFloatBuffer()
                            .put(source)
                            .flip(),
                    shape);
        }
    }

    private static Tensor create(FloatBuffer direct, long[] shape) {
        Call call = Call.begin();
        Call.check(Abi.felloe_tensor_create(
                new SizeT(shape.length), shape.clone(), direct, new SizeT(direct.remaining()), call.first));
        return new Tensor(call.first);
    }

    public long[] shape() {
        return with("this tensor", tensor -> {
            Call call = Call.begin();
            Call.check(Abi.felloe_tensor_shape(tensor, call.first, call.second));
            return call.second.getPointer(0).getLongArray(0, Call.count(call.first));
        });
    }

    /** The same values in another shape, with no copy. The two tensors may be closed in any order. */
    public Tensor reshape(long... shape) {
        return with("this tensor", tensor -> {
            Call call = Call.begin();
            Call.check(Abi.felloe_tensor_reshape(tensor, new SizeT(shape.length), shape.clone(), call.first));
            return new Tensor(call.first);
        });
    }

    public float[] toArray() {
        return with("this tensor", tensor -> {
            Call call = values(tensor);
            return call.second.getPointer(0).getFloatArray(0, Call.count(call.first));
        });
    }

    /** Puts the values at the buffer's position, which moves past them, and returns the buffer. */
    public FloatBuffer copyTo(FloatBuffer destination) {
        return with("this tensor", tensor -> {
            Call call = values(tensor);
            int count = Call.count(call.first);
            if (count > destination.remaining()) {
                throw new ArgumentException(
                        "the buffer has room for " + destination.remaining() + " values, and the tensor has " + count);
            }
            for (long done = 0; done < count; done += MOST_IN_A_VIEW) {
                destination.put(floats(call.second.getPointer(0), done, Math.min(count - done, MOST_IN_A_VIEW))
                        .asFloatBuffer());
            }
            return destination;
        });
    }

    /**
     * The values as a read-only direct buffer, with no copy. It stays valid after the tensor is closed, and so holds
     * the memory until it is garbage collected: in a loop, use {@link #copyTo}.
     */
    public FloatBuffer view() {
        return with("this tensor", tensor -> {
            Call call = values(tensor);
            int count = Call.count(call.first);
            if (count > MOST_IN_A_VIEW) {
                throw new ArgumentException("a view holds at most " + MOST_IN_A_VIEW + " values, and the tensor has "
                        + count + "; use copyTo");
            }
            // Every buffer that is derived from this one refers to it.
            ByteBuffer root = floats(call.second.getPointer(0), 0, count);
            handle.useWhileReachable(root);
            return root.asFloatBuffer().asReadOnlyBuffer();
        });
    }

    /** Takes the tensor out of every scope, and returns it. */
    public Tensor keep() {
        requireOpen();
        handle.moveTo(null);
        return this;
    }

    /** Frees the memory now, or when the calls that are using it have returned. Closing again does nothing. */
    @Override
    public void close() {
        handle.close();
    }

    @Override
    public String toString() {
        return handle.isClosed() ? "Tensor[closed]" : "Tensor" + Arrays.toString(shape());
    }

    void requireOpen() {
        with("this tensor", tensor -> tensor);
    }

    /** The native tensor is not freed until the action returns. */
    <T> T with(String name, Function<Pointer, T> action) {
        Pointer tensor = handle.use(name);
        try {
            return action.apply(tensor);
        } finally {
            handle.leave();
            Reference.reachabilityFence(this);
        }
    }

    private static Call values(Pointer tensor) {
        Call call = Call.begin();
        Call.check(Abi.felloe_tensor_values(tensor, call.first, call.second));
        return call;
    }

    private static ByteBuffer floats(Pointer first, long start, long count) {
        return first.getByteBuffer(start * Float.BYTES, count * Float.BYTES).order(ByteOrder.nativeOrder());
    }
}

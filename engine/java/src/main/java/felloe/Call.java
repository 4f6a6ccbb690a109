package felloe;

import com.sun.jna.Memory;
import com.sun.jna.Native;
import com.sun.jna.Pointer;

/** A thread's room for the results of a native call, and the way from a status to an exception. */
final class Call {
    private static final ThreadLocal<Call> OF_THREAD = ThreadLocal.withInitial(Call::new);

    final Pointer first = new Memory(Long.BYTES);
    final Pointer second = new Memory(Long.BYTES);

    private Call() {}

    /** Loads the library, if that has not been done. The results last until this thread's next call. */
    static Call begin() {
        Library.load();
        return OF_THREAD.get();
    }

    /** Nothing may block between the native call and this, as the message belongs to the system's thread. */
    static void check(int status) {
        if (status == Abi.FELLOE_OK) {
            return;
        }
        String message = Abi.felloe_last_error();
        throw switch (status) {
            case Abi.FELLOE_INVALID_ARGUMENT, Abi.FELLOE_INVALID_SHAPE, Abi.FELLOE_TOO_LARGE ->
                new ArgumentException(message);
            case Abi.FELLOE_OUT_OF_MEMORY -> new OutOfMemoryException(message);
            case Abi.FELLOE_DEVICE_UNAVAILABLE, Abi.FELLOE_DEVICE_FAILED -> new DeviceException(message);
            case Abi.FELLOE_BAD_PLUGIN -> new PluginException(message);
            case Abi.FELLOE_UNSUPPORTED -> new UnsupportedException(message);
            default -> new FelloeException(message);
        };
    }

    /** No count that felloe gives is larger than an int. */
    static int count(Pointer result) {
        return Native.SIZE_T_SIZE == Long.BYTES ? Math.toIntExact(result.getLong(0)) : result.getInt(0);
    }

    static String text(Pointer result) {
        return result.getPointer(0).getString(0, "UTF-8");
    }

    /** C would take a NUL for the end of the text. */
    static String withoutNul(String text) {
        return text.replace("\0", "\\0");
    }
}

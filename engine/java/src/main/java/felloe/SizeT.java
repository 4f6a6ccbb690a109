package felloe;

import com.sun.jna.IntegerType;
import com.sun.jna.Native;

/** C's size_t, for {@link Abi}. It is public only because JNA must create it: do not use it. */
public final class SizeT extends IntegerType {
    private static final long serialVersionUID = 1;

    public SizeT() {
        this(0);
    }

    SizeT(long value) {
        super(Native.SIZE_T_SIZE, value, true);
    }
}

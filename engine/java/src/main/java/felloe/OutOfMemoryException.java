package felloe;

/** A device could not allocate memory. The JVM's own heap is not affected. */
public final class OutOfMemoryException extends FelloeException {
    private static final long serialVersionUID = 1;

    OutOfMemoryException(String message) {
        super(message);
    }
}

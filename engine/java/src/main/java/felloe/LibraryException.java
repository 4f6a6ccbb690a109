package felloe;

/** The native library is missing, or cannot be unpacked or loaded. */
public final class LibraryException extends FelloeException {
    private static final long serialVersionUID = 1;

    LibraryException(String message) {
        super(message);
    }
}

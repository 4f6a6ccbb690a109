package felloe;

/** A tensor was used after it, or its scope, was closed. */
public final class FreedTensorException extends FelloeException {
    private static final long serialVersionUID = 1;

    FreedTensorException(String message) {
        super(message);
    }
}

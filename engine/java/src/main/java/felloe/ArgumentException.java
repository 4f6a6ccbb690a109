package felloe;

/** A shape or a value is wrong, or past a limit. */
public final class ArgumentException extends FelloeException {
    private static final long serialVersionUID = 1;

    ArgumentException(String message) {
        super(message);
    }
}

package felloe;

/** The base of every exception that felloe throws. */
public class FelloeException extends RuntimeException {
    private static final long serialVersionUID = 1;

    FelloeException(String message) {
        super(message);
    }
}

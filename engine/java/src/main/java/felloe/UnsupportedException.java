package felloe;

/** A device's plug-in lacks the operation. */
public final class UnsupportedException extends DeviceException {
    private static final long serialVersionUID = 1;

    UnsupportedException(String message) {
        super(message);
    }
}

package felloe;

/** A device is not available, or it failed. */
public class DeviceException extends FelloeException {
    private static final long serialVersionUID = 1;

    DeviceException(String message) {
        super(message);
    }
}

package felloe;

/** A file is not a plug-in that this felloe can use. */
public final class PluginException extends DeviceException {
    private static final long serialVersionUID = 1;

    PluginException(String message) {
        super(message);
    }
}

package felloe;

/** A kernel, a stride or a padding. */
public record Size(long height, long width) {
    /** The same along both axes. */
    public static Size of(long both) {
        return new Size(both, both);
    }
}

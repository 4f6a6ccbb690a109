package felloe;

/** How a kernel moves over an image, with the padding at its top and left, and at its bottom and right. */
public record Window(Size stride, Size dilation, Size before, Size after) {
    /** With no dilation, and the same padding on opposite sides. */
    public static Window of(Size stride, Size padding) {
        return new Window(stride, Size.of(1), padding, padding);
    }

    long[] numbers() {
        return new long[] {
            stride.height(),
            stride.width(),
            dilation.height(),
            dilation.width(),
            before.height(),
            before.width(),
            after.height(),
            after.width()
        };
    }
}

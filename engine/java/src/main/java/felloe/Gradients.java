package felloe;

/** The gradients at a convolution's input and at its weights. Closing it closes both. */
public record Gradients(Tensor dx, Tensor dw) implements AutoCloseable {
    @Override
    public void close() {
        dx.close();
        dw.close();
    }
}

package felloe;

/** What a window of {@link Device#pool} becomes. */
public enum Pooling {
    MAX(Abi.FELLOE_POOL_MAX),
    AVERAGE(Abi.FELLOE_POOL_AVERAGE),
    AVERAGE_WITH_PADDING(Abi.FELLOE_POOL_AVERAGE_WITH_PADDING);

    final int number;

    Pooling(int number) {
        this.number = number;
    }
}

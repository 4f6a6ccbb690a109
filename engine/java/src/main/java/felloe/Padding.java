package felloe;

/** What {@link Device#pad} fills in, as numpy.pad does. */
public enum Padding {
    CONSTANT(Abi.FELLOE_PAD_CONSTANT),
    EDGE(Abi.FELLOE_PAD_EDGE),
    REFLECT(Abi.FELLOE_PAD_REFLECT),
    WRAP(Abi.FELLOE_PAD_WRAP);

    final int number;

    Padding(int number) {
        this.number = number;
    }
}

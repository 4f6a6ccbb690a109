package felloe.tests;

import felloe.Felloe;

/** Prints what this JVM found, for the tests that set up a machine around it. */
public final class Report {
    private Report() {}

    public static void main(String[] arguments) {
        Felloe.devices().forEach(device -> System.out.println(device.name() + "=" + device.description()));
        Felloe.unavailable()
                .forEach((name, reason) -> System.out.println("no " + name + "=" + reason.replace("\n", " ")));
    }
}

package felloe;

import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;

/** Finds devices. The first call of any of these loads the native library, or throws {@link LibraryException}. */
public final class Felloe {
    private Felloe() {}

    /** The best device. */
    public static Device device() {
        return devices().get(0);
    }

    /** The device of a name like "cuda:1", or the best of a kind like "cuda". A missing one is never replaced. */
    public static Device device(String name) {
        Objects.requireNonNull(name, "name");
        String kind = Registry.kindOf(name);
        if (kind.equals("cpu")) {
            return Registry.find(name);
        }
        Registry.discover();
        try {
            return Registry.find(name);
        } catch (DeviceException missing) {
            // What is wrong with a whole kind explains each of its indexes, unless some of them work.
            boolean someWork = !Registry.usable(kind).isEmpty();
            String reasons = unavailable().entrySet().stream()
                    .filter(each -> name.equals(kind)
                            ? Registry.kindOf(each.getKey()).equals(kind)
                            : each.getKey().equals(name)
                                    || (!someWork && each.getKey().equals(kind)))
                    .map(Map.Entry::getValue)
                    .distinct()
                    .collect(Collectors.joining("\n"));
            throw reasons.isEmpty() ? missing : new DeviceException("device '" + name + "' is unavailable: " + reasons);
        }
    }

    /** The usable devices, best first. */
    public static List<Device> devices() {
        Registry.discover();
        return Registry.usable(null);
    }

    /** The name of each device, kind or place to search that cannot be used, with the reason and what to do. */
    public static Map<String, String> unavailable() {
        return Parts.withAdvice(Registry.problems());
    }

    /** Adds the devices of the plug-in in this file. Returns the usable devices of its kind, best first. */
    public static List<Device> loadPlugin(Path file) {
        return Registry.usable(Registry.load(file));
    }

    /** The bytes of native memory that the values of all tensors hold. */
    public static long liveBytes() {
        Library.load();
        return Abi.felloe_live_bytes().longValue();
    }

    /** The bytes that have been copied to and from devices so far. */
    public static long copiedBytes() {
        Library.load();
        return Abi.felloe_copied_bytes64();
    }

    /** The native library's. */
    public static String version() {
        Library.load();
        return Abi.felloe_version();
    }
}

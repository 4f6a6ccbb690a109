package felloe;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/** The native list of devices: finding plug-ins, loading them into it, and reading it. */
final class Registry {
    private static Map<String, String> notLoaded;

    private Registry() {}

    static String kindOf(String name) {
        return name.split(":", -1)[0];
    }

    static Device find(String name) {
        Call call = Call.begin();
        Call.check(Abi.felloe_device_find(Call.withoutNul(name), call.first));
        return new Device(call.first.getPointer(0));
    }

    /** Adds a plug-in's devices, and returns its kind. */
    static synchronized String load(Path file) {
        Call call = Call.begin();
        Call.check(Abi.felloe_plugin_load(file.toAbsolutePath().toString(), call.first));
        return Call.text(call.first);
    }

    /** Those of a kind, or with null all of them. */
    static synchronized List<Device> usable(String kind) {
        Call call = Call.begin();
        List<Device> devices = new ArrayList<>();
        for (long index = 0; index < Abi.felloe_device_count().longValue(); index++) {
            Call.check(Abi.felloe_device_at(new SizeT(index), call.first));
            devices.add(new Device(call.first.getPointer(0)));
        }
        return devices.stream()
                .filter(each -> kind == null || kindOf(each.name()).equals(kind))
                .toList();
    }

    /** By the name of a device, a kind or a place. Several reasons for one are lines. */
    static synchronized Map<String, String> problems() {
        discover();
        Call call = Call.begin();
        Map<String, String> problems = new LinkedHashMap<>();
        for (long index = 0; index < Abi.felloe_unavailable_count().longValue(); index++) {
            Call.check(Abi.felloe_unavailable_at(new SizeT(index), call.first, call.second));
            note(problems, Call.text(call.first), Call.text(call.second));
        }
        notLoaded.forEach((name, reason) -> note(problems, name, reason));
        return problems;
    }

    /** Loads every plug-in that can be found, at the first call. Each GPU then gets the part that scores best. */
    static synchronized void discover() {
        if (notLoaded != null) {
            return;
        }
        Library.load();
        Map<String, String> problems = new LinkedHashMap<>();
        Set<String> overriding = new HashSet<>();
        for (Path folder : Library.searchPath(reason -> note(problems, Library.VARIABLE, reason))) {
            try (Stream<Path> files = Files.list(folder)) {
                files.sorted()
                        .forEach(file -> kindOfFile(file.getFileName().toString())
                                .filter(overriding::add)
                                .ifPresent(kind -> attempt(problems, kind, () -> load(file))));
            } catch (IOException error) {
                note(
                        problems,
                        Library.VARIABLE,
                        "cannot search '" + folder + "' (" + error + "); name a folder of plug-ins");
            }
        }
        for (NativeJar jar : Parts.jarsOnClassPath()) {
            for (String name : jar.fileNames()) {
                kindOfFile(name)
                        .filter(kind -> !overriding.contains(kind))
                        .ifPresent(kind -> attempt(problems, kind, () -> load(jar.unpack(name))));
            }
        }
        notLoaded = problems;
    }

    private static Optional<String> kindOfFile(String name) {
        String[] around = System.mapLibraryName("felloe_*").split("\\*");
        return name.startsWith(around[0]) && name.endsWith(around[1])
                ? Optional.of(name.substring(around[0].length(), name.length() - around[1].length()))
                : Optional.empty();
    }

    private static void attempt(Map<String, String> problems, String kind, Runnable loading) {
        try {
            loading.run();
        } catch (FelloeException error) {
            note(problems, kind, error.getMessage());
        }
    }

    private static void note(Map<String, String> problems, String name, String reason) {
        problems.merge(name, reason, (earlier, later) -> earlier.contains(later) ? earlier : earlier + "\n" + later);
    }
}

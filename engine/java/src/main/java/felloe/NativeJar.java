package felloe;

import com.sun.jna.Platform;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.Properties;
import java.util.stream.IntStream;

/** The libraries of one classifier, which `wheelyard jar` wrote. They may have been merged into another jar. */
record NativeJar(String classifier, Properties properties) {
    private static final String FOLDER = "native/felloe/felloe-natives/";

    static Optional<NativeJar> find(String classifier) {
        Optional<NativeJar> jar =
                read(FOLDER + classifier + "/libraries.properties").map(found -> new NativeJar(classifier, found));
        if (jar.isPresent() && !jar.get().get("format-version").equals("1")) {
            throw new LibraryException(
                    "the jar for " + classifier + " has a newer format than these classes read; use felloe:felloe:"
                            + jar.get().get("version"));
        }
        return jar;
    }

    static Optional<NativeJar> ofPlatform() {
        return platforms().stream()
                .map(NativeJar::find)
                .flatMap(Optional::stream)
                .findFirst();
    }

    /** The classifiers that fit this JVM, best first. */
    static List<String> platforms() {
        String cpu = switch (Platform.ARCH) {
            case "x86-64" -> "x86_64";
            case "x86" -> Platform.isWindows() ? "x86" : "i686";
            case "aarch64" -> Platform.isLinux() ? "aarch64" : "arm64";
            case "arm" -> "armv7l";
            default -> Platform.ARCH;
        };
        if (Platform.isMac()) {
            return List.of("macos-" + cpu, "macos-universal2");
        }
        String system = Platform.isLinux() ? linux() : Platform.isWindows() ? "windows" : System.getProperty("os.name");
        return List.of(system + "-" + cpu);
    }

    /** What this JVM has loaded decides, as a machine may have both C libraries. */
    private static String linux() {
        try {
            return Files.readString(Path.of("/proc/self/maps"), StandardCharsets.ISO_8859_1)
                            .contains("/ld-musl-")
                    ? "musllinux"
                    : "linux";
        } catch (IOException noProc) {
            return "linux";
        }
    }

    static String classesVersion() {
        return read("felloe/version.properties")
                .map(found -> found.getProperty("version"))
                .orElse("VERSION");
    }

    /** What to tell someone who lacks a classifier, for Gradle and for Maven. */
    static String dependency(String classifier) {
        String version = ofPlatform().map(jar -> jar.get("version")).orElseGet(NativeJar::classesVersion);
        return ("add the dependency felloe:felloe-natives:%1$s:%2$s (in Maven, <dependency><groupId>felloe</groupId>"
                        + "<artifactId>felloe-natives</artifactId><version>%1$s</version><classifier>%2$s</classifier></dependency>)")
                .formatted(version, classifier);
    }

    String get(String key) {
        return properties.getProperty(key, "");
    }

    List<String> words(String key) {
        return Arrays.stream(get(key).split(" "))
                .filter(word -> !word.isEmpty())
                .toList();
    }

    List<String> fileNames() {
        return IntStream.range(0, Integer.parseInt(get("libraries")))
                .mapToObj(number -> get("library." + number + ".path").replaceFirst(".*/", ""))
                .toList();
    }

    /** Returns the library's file, with all that it needs unpacked, and ready to be found. */
    Path unpack(String fileName) {
        int number = fileNames().indexOf(fileName);
        if (number < 0) {
            throw new LibraryException(
                    "the jar for " + classifier + " has no " + fileName + "; make it from felloe's wheel");
        }
        for (String need : words("library." + number + ".needs")) {
            // A library may have no search path to another, but systems take one that is loaded already.
            Library.open(unpackAlone(need));
        }
        return unpackAlone(Integer.toString(number));
    }

    private Path unpackAlone(String number) {
        String path = get("library." + number + ".path");
        return Cache.file(
                get("wheel.sha256"),
                path,
                get("library." + number + ".sha256"),
                () -> open(FOLDER + classifier + "/" + path));
    }

    private static InputStream open(String resource) {
        return NativeJar.class.getClassLoader().getResourceAsStream(resource);
    }

    private static Optional<Properties> read(String resource) {
        try (InputStream stream = open(resource)) {
            if (stream == null) {
                return Optional.empty();
            }
            Properties properties = new Properties();
            properties.load(stream);
            return Optional.of(properties);
        } catch (IOException error) {
            throw new LibraryException("cannot read " + resource + " (" + error + "); fetch its jar again");
        }
    }
}

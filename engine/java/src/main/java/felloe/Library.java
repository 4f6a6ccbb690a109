package felloe;

import static com.sun.jna.Library.OPTION_OPEN_FLAGS;
import static com.sun.jna.Library.OPTION_STRING_ENCODING;

import com.sun.jna.Native;
import com.sun.jna.NativeLibrary;
import com.sun.jna.Platform;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/** Loads the native library: from FELLOE_LIBRARY_PATH, or else from a jar on the class path. Never from a network. */
final class Library {
    static final String VARIABLE = "FELLOE_LIBRARY_PATH";
    private static final String FILE_NAME = System.mapLibraryName("felloe");
    // RTLD_NOW and RTLD_LOCAL. JNA's default would lend the vendored libraries' symbols to the whole JVM.
    private static final int OPEN_FLAGS = Platform.isWindows() ? -1 : Platform.isMac() ? 6 : 2;
    // JNA unloads a library that nothing refers to.
    private static final List<NativeLibrary> OPEN = new ArrayList<>();

    private static volatile boolean loaded;

    private Library() {}

    /** A failure is thrown again at each call, and not once as a static initialiser's would be. */
    static void load() {
        if (!loaded) {
            loadOnce();
        }
    }

    private static synchronized void loadOnce() {
        if (loaded) {
            return;
        }
        Path file = searchPath(reason -> {}).stream()
                .map(folder -> folder.resolve(FILE_NAME))
                .filter(Files::exists)
                .findFirst()
                .orElseGet(Library::fromJar);
        try {
            Native.register(Abi.class, open(file));
        } catch (UnsatisfiedLinkError error) {
            throw new LibraryException(file + " is older than these classes, or is not felloe: " + error.getMessage()
                    + "; use felloe " + NativeJar.classesVersion());
        }
        loaded = true;
    }

    private static Path fromJar() {
        return NativeJar.ofPlatform()
                .orElseThrow(
                        () -> new LibraryException("felloe's native library for this machine is not on the class path: "
                                + NativeJar.dependency(NativeJar.platforms().get(0)) + ", or name a folder with "
                                + FILE_NAME + " in " + VARIABLE))
                .unpack(FILE_NAME);
    }

    static NativeLibrary open(Path file) {
        try {
            NativeLibrary library = NativeLibrary.getInstance(
                    file.toString(), Map.of(OPTION_STRING_ENCODING, "UTF-8", OPTION_OPEN_FLAGS, OPEN_FLAGS));
            synchronized (OPEN) {
                OPEN.add(library);
            }
            return library;
        } catch (LinkageError error) {
            throw new LibraryException("cannot load " + file + ": " + error.getMessage());
        }
    }

    /** Only full paths, so that the current folder is never searched. */
    static List<Path> searchPath(Consumer<String> onSkipped) {
        List<Path> folders = new ArrayList<>();
        for (String entry : System.getenv().getOrDefault(VARIABLE, "").split(File.pathSeparator)) {
            try {
                // People quote the entries of Windows' PATH.
                Path folder = Path.of(File.separatorChar == '\\' ? entry.replace("\"", "") : entry);
                if (folder.isAbsolute()) {
                    folders.add(folder);
                } else if (!entry.isEmpty()) {
                    onSkipped.accept(
                            "'" + entry + "' is not searched, because it is relative; give the folder's full path");
                }
            } catch (InvalidPathException error) {
                onSkipped.accept("'" + entry + "' is not searched: " + error.getReason());
            }
        }
        return folders;
    }
}

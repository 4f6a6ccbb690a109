package felloe;

import com.sun.jna.Platform;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.security.DigestInputStream;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;
import java.util.Optional;
import java.util.function.Supplier;

/** Where libraries are unpacked, as systems load only files. JVMs share it, and may start at the same moment. */
final class Cache {
    private static final String VARIABLE = "FELLOE_CACHE_DIR";
    // Short enough for Windows' limit on paths.
    private static final int KEY_LENGTH = 24;

    private Cache() {}

    /** The file at this path of the key's folder. It is written only if it is missing or damaged. */
    static Path file(String key, String path, String sha256, Supplier<InputStream> content) {
        try {
            Path folder = root().resolve(key.substring(0, KEY_LENGTH));
            Path file = folder.resolve(path);
            if (!holds(file, sha256)) {
                Files.createDirectories(file.getParent());
                // The system's lock is the whole JVM's, and a literal is the same object in every class loader.
                synchronized ("felloe's cache") {
                    try (RandomAccessFile lock =
                            new RandomAccessFile(folder.resolve(".lock").toFile(), "rw")) {
                        lock.getChannel().lock();
                        if (!holds(file, sha256)) {
                            write(content, sha256, folder.resolve(".partial"), file);
                        }
                    }
                }
            }
            return file;
        } catch (IOException | InvalidPathException error) {
            throw new LibraryException("cannot unpack " + path + " (" + error + "); set " + VARIABLE
                    + " to a folder that this user can write to and run code from");
        }
    }

    private static void write(Supplier<InputStream> content, String sha256, Path temporary, Path file)
            throws IOException {
        try {
            try (InputStream in = content.get();
                    OutputStream out = Files.newOutputStream(temporary)) {
                if (in == null || !copy(in, out).equals(sha256)) {
                    throw new LibraryException(
                            file.getFileName()
                                    + " is missing from its jar, or was changed; fetch the jar again, and keep build steps from filtering or stripping it");
                }
            }
            Files.move(temporary, file, StandardCopyOption.ATOMIC_MOVE);
        } finally {
            Files.deleteIfExists(temporary);
        }
    }

    private static boolean holds(Path file, String sha256) throws IOException {
        if (!Files.exists(file)) {
            return false;
        }
        try (InputStream in = Files.newInputStream(file)) {
            return copy(in, OutputStream.nullOutputStream()).equals(sha256);
        }
    }

    /** Returns the SHA-256 of what it copied. */
    private static String copy(InputStream in, OutputStream out) throws IOException {
        try {
            MessageDigest digest = MessageDigest.getInstance("SHA-256");
            new DigestInputStream(in, digest).transferTo(out);
            return HexFormat.of().formatHex(digest.digest());
        } catch (NoSuchAlgorithmException impossible) {
            throw new AssertionError("every JVM has SHA-256", impossible);
        }
    }

    private static Path root() throws IOException {
        Optional<Path> chosen = folderIn(VARIABLE);
        if (chosen.isPresent()) {
            return chosen.get().toAbsolutePath();
        }
        Path home = Path.of(System.getProperty("user.home"));
        Path caches = folderIn(Platform.isWindows() ? "LOCALAPPDATA" : "XDG_CACHE_HOME")
                .orElse(home.resolve(Platform.isMac() ? "Library/Caches" : ".cache"));
        if (!caches.isAbsolute()) {
            throw new IOException("this user has no home folder");
        }
        return caches.resolve("felloe");
    }

    private static Optional<Path> folderIn(String variable) {
        return Optional.ofNullable(System.getenv(variable))
                .filter(text -> !text.isBlank())
                .map(Path::of);
    }
}

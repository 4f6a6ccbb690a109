package felloe;

import com.sun.jna.NativeLibrary;
import com.sun.jna.Platform;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/**
 * What NVIDIA's driver says of this machine. It needs no CUDA part, so that it can tell which one to add.
 *
 * @param cuda the newest CUDA that the driver supports, with 12040 for 12.4
 * @param gpus by index, with 86 for compute capability 8.6
 */
record Nvidia(int cuda, List<Integer> gpus) {
    private static final int ERROR_NO_DEVICE = 100;
    private static final int CAPABILITY_MAJOR = 75;
    private static final int CAPABILITY_MINOR = 76;
    // Not every distribution tells its loader of this folder.
    private static final Path UNDER_WSL = Path.of("/usr/lib/wsl/lib/libcuda.so.1");

    /** Throws {@link DeviceException} if the driver is missing or broken, or sees no GPU. */
    static Nvidia ask() {
        NativeLibrary driver = open();
        call(driver, "cuInit", 0);
        List<Integer> gpus = new ArrayList<>();
        for (int index = 0; index < read(driver, "cuDeviceGetCount"); index++) {
            int gpu = read(driver, "cuDeviceGet", index);
            gpus.add(10 * read(driver, "cuDeviceGetAttribute", CAPABILITY_MAJOR, gpu)
                    + read(driver, "cuDeviceGetAttribute", CAPABILITY_MINOR, gpu));
        }
        if (gpus.isEmpty()) {
            throw seesNoGpu();
        }
        return new Nvidia(read(driver, "cuDriverGetVersion"), gpus);
    }

    private static NativeLibrary open() {
        Path file = Platform.isWindows()
                ? Path.of(System.getenv().getOrDefault("SystemRoot", "C:\\Windows"), "System32", "nvcuda.dll")
                : Files.exists(UNDER_WSL) ? UNDER_WSL : UNDER_WSL.getFileName();
        try {
            return Library.open(file);
        } catch (LibraryException missing) {
            throw new DeviceException("there is no NVIDIA driver (" + file
                    + " does not load); install it if this machine has an NVIDIA GPU");
        }
    }

    private static int read(NativeLibrary driver, String function, Object... arguments) {
        int[] value = {0};
        call(
                driver,
                function,
                Stream.concat(Stream.of((Object) value), Stream.of(arguments)).toArray());
        return value[0];
    }

    private static void call(NativeLibrary driver, String function, Object... arguments) {
        String symptom;
        try {
            int status = driver.getFunction(function).invokeInt(arguments);
            if (status == 0) {
                return;
            }
            if (status == ERROR_NO_DEVICE) {
                throw seesNoGpu();
            }
            symptom = function + " gave error " + status;
        } catch (UnsatisfiedLinkError missing) {
            symptom = "it lacks " + function;
        }
        throw new DeviceException(
                "the NVIDIA driver does not work (" + symptom + "); restart the machine, or reinstall the driver");
    }

    private static DeviceException seesNoGpu() {
        return new DeviceException("the NVIDIA driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES");
    }
}

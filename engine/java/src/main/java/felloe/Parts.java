package felloe;

import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;

/** The CUDA parts that the platform's jar offers, which are its wheel's extras, and which of them to add. */
final class Parts {
    /** With 86 for compute capability 8.6, and the major version of the oldest CUDA that runs it. */
    private record Part(String classifier, int cuda, int architecture, List<Integer> runsOn, List<Integer> runsAfter) {
        boolean reaches(int gpu) {
            return runsOn.contains(gpu) || runsAfter.stream().anyMatch(last -> gpu > last);
        }
    }

    /** The newest toolkit, and then the nearest architecture. */
    private static final Comparator<Part> BEST_LAST =
            Comparator.comparingInt(Part::cuda).thenComparingInt(Part::architecture);

    private Parts() {}

    /** The platform's own jar, and those of its parts that are there too. */
    static List<NativeJar> jarsOnClassPath() {
        Stream<NativeJar> parts = offered().stream().flatMap(part -> NativeJar.find(part.classifier()).stream());
        return Stream.concat(NativeJar.ofPlatform().stream(), parts).toList();
    }

    /** Adds, to the plug-ins' own complaints, what each GPU that has no device needs. */
    static Map<String, String> withAdvice(Map<String, String> problems) {
        List<String> usable = Registry.usable("cuda").stream().map(Device::name).toList();
        boolean hasPart = !usable.isEmpty()
                || problems.keySet().stream().map(Registry::kindOf).anyMatch("cuda"::equals);
        List<Part> offered = offered();
        if (offered.isEmpty()) {
            if (!hasPart) {
                problems.put(
                        "cuda",
                        "felloe has no CUDA part for " + NativeJar.platforms().get(0) + "; use another device");
            }
            return Collections.unmodifiableMap(problems);
        }
        try {
            Nvidia driver = Nvidia.ask();
            for (int index = 0; index < driver.gpus().size(); index++) {
                String name = "cuda:" + index;
                int gpu = driver.gpus().get(index);
                if (!usable.contains(name)) {
                    String cause = problems.getOrDefault(
                            name, "this GPU is sm_" + gpu + " and no usable CUDA part is on the class path");
                    problems.put(name, cause.replace("\n", "; ") + ": " + advice(offered, gpu, driver.cuda() / 1000));
                }
            }
        } catch (DeviceException noGpu) {
            if (!hasPart) {
                problems.put("cuda", "no CUDA part is on the class path, and " + noGpu.getMessage());
            }
        }
        return Collections.unmodifiableMap(problems);
    }

    private static String advice(List<Part> offered, int gpu, int cuda) {
        List<Part> reaching = offered.stream().filter(part -> part.reaches(gpu)).toList();
        if (reaching.isEmpty()) {
            return "felloe has no part for sm_" + gpu + " on this platform; use another device";
        }
        int needed = Math.max(cuda, Collections.min(reaching, BEST_LAST).cuda());
        Optional<Part> best =
                reaching.stream().filter(part -> part.cuda() <= needed).max(BEST_LAST);
        String first =
                needed > cuda ? "update the NVIDIA driver from CUDA " + cuda + " to " + needed + " or later, and " : "";
        return first + NativeJar.dependency(best.orElseThrow().classifier());
    }

    private static List<Part> offered() {
        return NativeJar.ofPlatform().stream()
                .flatMap(jar -> jar.words("parts").stream().map(name -> read(jar, name)))
                .toList();
    }

    private static Part read(NativeJar jar, String name) {
        String key = "part." + name + ".";
        return new Part(
                jar.classifier() + "-" + name,
                Integer.parseInt(jar.get(key + "lowest-cuda").split("\\.")[0]),
                gpus(jar, key + "architectures").get(0),
                gpus(jar, key + "runs-on"),
                gpus(jar, key + "runs-after"));
    }

    private static List<Integer> gpus(NativeJar jar, String key) {
        return jar.words(key).stream()
                .map(text -> Integer.valueOf(text.replace(".", "")))
                .toList();
    }
}

import felloe.Device;
import felloe.Felloe;
import felloe.Scope;
import felloe.Size;
import felloe.Tensor;
import java.util.Arrays;

/** Finds where a row of pixels gets brighter, on the best device or on the one that is named. */
public class Edges {
    public static void main(String[] arguments) {
        Device device = arguments.length > 0 ? Felloe.device(arguments[0]) : Felloe.device();
        System.out.println(device);
        try (Scope scope = Scope.open()) {
            Tensor row = Tensor.of(new float[] {0, 0, 5, 5, 1, 3}, 1, 1, 6);
            Tensor step = Tensor.of(new float[] {-1, 1}, 1, 1, 1, 2);
            Tensor edges = device.relu(device.conv2d(row, step, Size.of(1), Size.of(0)));
            System.out.println(Arrays.toString(edges.toArray()));
        }
    }
}

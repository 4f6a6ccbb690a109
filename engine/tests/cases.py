"""What the Python and the Java tests compute. Run as a program, it prints the reference's values for the latter."""

import inspect

import reference

CASES = [
    ("sigmoid", [(2, 3, 3)], {}),
    ("relu", [(2, 3, 3)], {}),
    ("tanh", [(2, 3, 3)], {}),
    ("softmax", [(2, 3, 4)], {"axis": 0}),
    ("softmax", [(2, 3, 4)], {"axis": 1}),
    ("softmax", [(2, 3, 4)], {"axis": -1}),
    ("lrn", [(1, 5, 2, 2)], {"size": 3}),
    ("lrn", [(2, 5, 2)], {"size": 3, "alpha": 0.8, "beta": 0.6, "k": 2}),
    ("lrn", [(1, 5, 2, 2)], {"size": 4, "alpha": 1.5}),
    ("lrn", [(1, 2, 2, 1, 2)], {"size": 7, "alpha": 2.0}),
    ("conv2d", [(2, 2, 3, 4), (3, 2, 2, 3)], {}),
    ("conv2d", [(1, 2, 4, 5), (2, 2, 3, 3)], {"stride": 2, "padding": 1}),
    ("conv2d", [(2, 4, 3), (1, 2, 2, 1)], {"stride": (3, 1), "padding": (0, 2)}),
    ("conv2d", [(1, 1, 1, 2), (2, 1, 3, 4)], {"padding": 1}),
    *(
        (pool, [shape], options)
        for pool in ("max_pool2d", "avg_pool2d")
        for shape, options in [
            ((2, 2, 3, 5), {"kernel": 2}),
            ((1, 1, 5, 4), {"kernel": 3, "stride": 2, "padding": 1}),
            ((2, 3, 4), {"kernel": (2, 3), "stride": (1, 2), "padding": (1, 0)}),
        ]
    ),
]


def inputs_of(shapes):
    return [reference.sample(shape, seed) for seed, shape in enumerate(shapes)]


def finite_differences(loss, values, step=1e-5):
    return {i: (loss({**values, i: v + step}) - loss({**values, i: v - step})) / (2 * step) for i, v in values.items()}


def expected_gradients(name, inputs, options):
    """A gradient at the result, and then that at each input."""
    forward = getattr(reference, name)
    dy = reference.sample(reference.shape_of(forward(*inputs, **options)), seed=9)

    def gradient(place):
        def loss(changed):
            y = forward(*inputs[:place], changed, *inputs[place + 1 :], **options)
            return sum(dy[i] * y[i] for i in y)

        return finite_differences(loss, inputs[place])

    return dy, [*map(gradient, range(len(inputs)))]


def print_properties():
    print(f"cases={len(CASES)}")
    for number, (name, shapes, options) in enumerate(CASES):
        inputs, forward = inputs_of(shapes), getattr(reference, name)
        dy, gradients = expected_gradients(name, inputs, options)
        arguments = inspect.signature(forward).bind(*inputs, **options)
        arguments.apply_defaults()
        arrays = {"y": forward(*inputs, **options), "dy": dy, **dict(zip(("dx", "dw"), gradients, strict=False))}
        fields = {"name": [name]}
        for key, value in (arguments.arguments | arrays).items():
            if isinstance(value, dict):
                fields |= {key: value.values(), f"{key}.shape": reference.shape_of(value)}
            elif value is not None:
                fields[key] = value if isinstance(value, tuple) else [value]
        for key, values in fields.items():
            print(f"{number}.{key}=" + " ".join(map(str, values)))


if __name__ == "__main__":
    print_properties()

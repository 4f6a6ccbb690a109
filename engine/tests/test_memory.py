import contextvars
import gc
import threading

import pytest

import felloe


@pytest.fixture(scope="module", autouse=True)
def no_collections():
    """Keeps other tests' garbage from being freed in the middle of a count."""
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def held():
    before = felloe.live_bytes()
    return lambda: felloe.live_bytes() - before


def is_freed(tensor):
    try:
        tensor.tolist()
    except felloe.FreedTensorError:
        return True
    return False


def test_a_scope_frees_at_once_all_but_what_is_kept(device, held):
    with felloe.scope():
        x = felloe.tensor([-1, 2])
        y = device.relu(x).keep()
        assert held() == 16
    assert held() == 8
    assert is_freed(x)
    assert y.tolist() == [0, 2]


def test_a_scope_frees_when_its_block_raises(held):
    with pytest.raises(KeyError), felloe.scope():
        x = felloe.tensor([1])
        raise KeyError
    assert is_freed(x)
    assert held() == 0


def test_nested_scopes_free_their_own():
    with felloe.scope():
        outer = felloe.tensor(1)
        with felloe.scope():
            inner, kept = felloe.tensor(2), felloe.tensor(3).keep()
        later = felloe.tensor(4)
        assert [is_freed(t) for t in (outer, inner, later)] == [False, True, False]
    assert [is_freed(t) for t in (outer, kept, later)] == [True, False, True]


def test_a_dropped_tensor_is_freed_inside_a_scope_and_outside(held):
    felloe.tensor([1])
    with felloe.scope():
        felloe.tensor([1])
        assert held() == 0


def test_every_use_after_free_raises(device, held):
    x = felloe.tensor([1])
    x.free()
    x.free()
    assert held() == 0
    assert "freed" in repr(x)
    for use in (x.tolist, x.tobytes, x.keep, lambda: x.shape, lambda: device.relu(x)):
        with pytest.raises(felloe.FreedTensorError, match=r"\.keep\(\)"):
            use()


def test_a_scope_leaves_other_threads_and_tasks_alone():
    made = []

    def work():
        made.append(felloe.tensor(1))
        with felloe.scope():
            made.append(felloe.tensor(2))

    with felloe.scope():
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        # This is how asyncio starts a task.
        contextvars.copy_context().run(work)
        made.append(felloe.tensor(3))
    assert [is_freed(t) for t in made] == [False, True, False, True, True]


def test_threads_share_tensors_and_get_their_own_errors(device, held):
    x, w = felloe.tensor([[[1, 2], [3, 4]]]), felloe.tensor([[[[2]]]])
    outcomes = {axis: [] for axis in range(10, 14)}

    def work(axis):
        for _ in range(25):
            with felloe.scope():
                y = device.conv2d(x, w).tolist()
            try:
                device.softmax(x, axis)
            except felloe.ArgumentError as error:
                outcomes[axis].append((y, str(error).partition(";")[0]))

    threads = [threading.Thread(target=work, args=[axis]) for axis in outcomes]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for axis, seen in outcomes.items():
        assert seen == [([[[2, 4], [6, 8]]], f"softmax: axis is {axis}")] * 25
    assert held() == 20

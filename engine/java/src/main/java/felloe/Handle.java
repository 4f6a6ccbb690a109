package felloe;

import com.sun.jna.Pointer;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * Owns a native tensor, and frees it when the last user leaves. The tensor, each of its views and each running call
 * is a user, so none of them can lose the memory to a close on another thread.
 */
final class Handle {
    private final Pointer pointer;
    private final AtomicInteger users = new AtomicInteger(1);
    private final AtomicBoolean closed = new AtomicBoolean();
    private volatile Set<Handle> scope;

    Handle(Pointer pointer) {
        this.pointer = pointer;
    }

    /** Each use that returns must be followed by one {@link #leave}. */
    Pointer use(String name) {
        if (closed.get() || users.getAndUpdate(count -> count == 0 ? 0 : count + 1) == 0) {
            throw new FreedTensorException(
                    name + " was closed, itself or with its scope; call keep() on what must outlive one");
        }
        return pointer;
    }

    void leave() {
        if (users.decrementAndGet() == 0) {
            Abi.felloe_tensor_free(pointer);
        }
    }

    boolean isClosed() {
        return closed.get();
    }

    void close() {
        if (closed.compareAndSet(false, true)) {
            moveTo(null);
            leave();
        }
    }

    /** Makes it a member of these, and of no others. */
    synchronized void moveTo(Set<Handle> members) {
        if (scope != null) {
            scope.remove(this);
        }
        scope = isClosed() ? null : members;
        if (scope != null) {
            scope.add(this);
        }
    }

    boolean isIn(Set<Handle> members) {
        return scope == members;
    }
}

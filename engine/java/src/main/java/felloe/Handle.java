package felloe;

import com.sun.jna.Pointer;
import java.lang.ref.Cleaner;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;

/**
 * Owns a native tensor, and frees it when the last user leaves. The tensor, each of its views and each running call
 * is a user, so none of them can lose the memory to a close on another thread.
 */
final class Handle {
    private static final Cleaner CLEANER = Cleaner.create();

    private final Pointer pointer;
    private final Cleaner.Cleanable cleanable;
    private final AtomicInteger users = new AtomicInteger(1);
    private final AtomicBoolean closed = new AtomicBoolean();
    private final AtomicReference<Set<Handle>> scope = new AtomicReference<>();

    /** It is closed, at the latest, when its owner is garbage collected. */
    Handle(Pointer pointer, Object owner) {
        this.pointer = pointer;
        cleanable = CLEANER.register(owner, this::close);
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

    /** One more use, until this is garbage collected. */
    void useWhileReachable(Object user) {
        use("this tensor");
        CLEANER.register(user, this::leave);
    }

    boolean isClosed() {
        return closed.get();
    }

    void close() {
        if (closed.compareAndSet(false, true)) {
            moveTo(null);
            leave();
            // This spares the collector the work.
            cleanable.clean();
        }
    }

    /** Makes it a member of these, and of no others. Locking an object that is in a set would take native memory. */
    void moveTo(Set<Handle> members) {
        Set<Handle> earlier = scope.getAndSet(members);
        if (earlier != null) {
            earlier.remove(this);
        }
        if (members != null && members.add(this) && (isClosed() || !isIn(members))) {
            members.remove(this);
        }
    }

    boolean isIn(Set<Handle> members) {
        return scope.get() == members;
    }
}

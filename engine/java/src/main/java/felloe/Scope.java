package felloe;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Frees, when it is closed, the tensors that the thread which opened it has made since. Scopes nest, and a tensor
 * belongs to the innermost.
 */
public final class Scope implements AutoCloseable {
    private static final ThreadLocal<Scope> INNERMOST = new ThreadLocal<>();

    // Handles and not tensors, so that a long loop inside a scope does not pile up what it has dropped.
    private final Set<Handle> members = ConcurrentHashMap.newKeySet();
    private final Scope outer = firstOpen(INNERMOST.get());
    private volatile boolean closed;

    private Scope() {}

    public static Scope open() {
        Scope scope = new Scope();
        INNERMOST.set(scope);
        return scope;
    }

    /** Hands a tensor of this scope to the enclosing one, or to the caller if there is none, and returns it. */
    public Tensor escape(Tensor tensor) {
        tensor.requireOpen();
        if (tensor.handle.isIn(members)) {
            join(tensor.handle, outer);
        }
        return tensor;
    }

    /** Any thread may close it, and in any order. Closing again does nothing. */
    @Override
    public void close() {
        closed = true;
        members.forEach(Handle::close);
        if (INNERMOST.get() == this) {
            INNERMOST.set(firstOpen(outer));
        }
    }

    static void joinInnermost(Handle handle) {
        join(handle, INNERMOST.get());
    }

    private static void join(Handle handle, Scope start) {
        Scope scope = firstOpen(start);
        handle.moveTo(scope == null ? null : scope.members);
    }

    private static Scope firstOpen(Scope start) {
        Scope scope = start;
        while (scope != null && scope.closed) {
            scope = scope.outer;
        }
        return scope;
    }
}

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;

/** The graph rows, as async steps of {@code CompletableFuture}. */
final class Graphs {
    private final Executor pool;

    Graphs(Executor pool) {
        this.pool = pool;
    }

    void chain(long nodes) {
        CompletableFuture<Long> last = CompletableFuture.supplyAsync(() -> 1L, pool);
        for (long node = 1; node < nodes; node++) {
            last = last.thenApplyAsync(count -> count + 1, pool);
        }
        Peers.check(last.join(), nodes);
    }

    void tree(long leaves) {
        Peers.check(subtree(leaves).join(), leaves);
    }

    private CompletableFuture<Long> subtree(long leaves) {
        if (leaves == 1) {
            return CompletableFuture.supplyAsync(() -> 1L, pool);
        }
        return subtree(leaves / 2).thenCombineAsync(subtree(leaves - leaves / 2), Long::sum, pool);
    }

    void grid(long cells) {
        int side = (int) Math.sqrt(cells);
        CompletableFuture<Long> edge = CompletableFuture.supplyAsync(() -> 0L, pool);
        List<CompletableFuture<Long>> row = new ArrayList<>(Collections.nCopies(side, edge));
        for (int down = 0; down < side; down++) {
            CompletableFuture<Long> left = edge;
            for (int across = 0; across < side; across++) {
                left = left.thenCombineAsync(row.get(across), (a, b) -> Math.max(a, b) + 1, pool);
                row.set(across, left);
            }
        }
        Peers.check(row.get(side - 1).join(), 2L * side - 1);
    }
}

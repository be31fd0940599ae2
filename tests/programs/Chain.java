import java.time.Duration;

/** main -> a -> b -> hot, for a second of CPU time. */
public class Chain {
    static long sink;

    static void hot() {
        for (int i = 0; i < 200000; i++) {
            sink = sink * 31 + i;
        }
    }

    static void b() {
        hot();
    }

    static void a() {
        b();
    }

    static Duration used() {
        return ProcessHandle.current().info().totalCpuDuration().orElseThrow();
    }

    public static void main(String[] words) {
        for (Duration end = used().plusSeconds(1); used().compareTo(end) < 0;) {
            for (int i = 0; i < 200; i++) {
                a();
            }
        }
    }
}

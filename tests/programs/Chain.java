/** main -> a -> b -> hot. */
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

    public static void main(String[] words) {
        for (long end = System.nanoTime() + 1000000000L; System.nanoTime() < end;) {
            a();
        }
    }
}

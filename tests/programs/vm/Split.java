import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Split MILLISECONDS [wait]: divides its work 50, 30 and 20, in rounds that are far shorter than a sample. */
public class Split {
    static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();
    static long state = 1;

    /** Its chain needs no move between registers, which would make one inlined copy slower than another. */
    static void burn(long turns) {
        long x = state;
        for (long i = 0; i < turns; i++) x = (x * 1234567 ^ i) * 7654321 ^ i; // burn
        state = x;
    }

    static void half(long turns) {
        burn(5 * turns); // half
    }

    static void third(long turns) {
        burn(3 * turns); // third
    }

    static void fifth(long turns) {
        burn(2 * turns); // fifth
    }

    static void split(long turns) {
        half(turns);
        third(turns);
        fifth(turns);
    }

    static void measured(long milliseconds) {
        long end = CLOCK.getCurrentThreadCpuTime() + milliseconds * 1000000;
        int draw = 1; // even rounds would fall into step with the samples
        while (CLOCK.getCurrentThreadCpuTime() < end) {
            for (int i = 0; i < 20; i++) split(600 + (draw = draw * 75 % 65537) % 1200);
        }
    }

    public static void main(String[] words) throws Exception {
        for (int i = 0; i < 200000; i++) split(i % 64 == 0 ? 50 : 1);
        if (words.length > 1) {
            System.out.println("ready");
            System.in.read();
        }
        measured(Long.parseLong(words[0]));
    }
}

/** Garbage MILLISECONDS: keeps so much alive that the collector does most of the work. */
public class Garbage {
    static final Object[] KEPT = new Object[400000];

    static void churn(int round) {
        for (int i = 0; i < KEPT.length; i++) KEPT[(i * 31 + round) % KEPT.length] = new Object[] {new int[4], new int[2]};
    }

    public static void main(String[] words) {
        long end = System.nanoTime() + Long.parseLong(words[0]) * 1000000;
        for (int round = 0; System.nanoTime() < end; round++) churn(round);
    }
}

import java.util.Scanner;

/** For each line of its input, does that much work under 20 calls, and prints a line. So does steady.mjs. */
public class Steady {
    static int descend(int depth, long count) {
        if (depth > 0) return descend(depth - 1, count) + 1;
        int value = 1;
        for (long i = 0; i < count; i++) value = (value * 31 + 7) % 1000003;
        return value;
    }

    public static void main(String[] words) {
        for (int i = 0; i < 20000; i++) descend(20, 1000);
        for (Scanner lines = new Scanner(System.in); lines.hasNextLong();) System.out.println(descend(20, lines.nextLong()));
    }
}

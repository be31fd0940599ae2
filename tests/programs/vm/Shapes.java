import com.sun.net.httpserver.HttpServer;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.math.BigInteger;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongSupplier;
import java.util.stream.IntStream;

/** Shapes SHAPE MILLISECONDS: reaches one hot loop in the ways that Java has. */
public class Shapes {
    static long end, state;

    public static long spin(long turns) {
        long x = state;
        for (long i = 0; i < turns; i++) x = (x ^ (x >>> 7)) * 31 + i;
        return state = x;
    }

    static long work() {
        while (System.nanoTime() < end) spin(100000);
        return state;
    }

    static long deep(int depth) {
        return depth == 0 ? work() : deep(depth - 1) + 1;
    }

    static native long throughC();

    static void copy() {
        long[] from = new long[100000], to = new long[100000];
        while (System.nanoTime() < end) System.arraycopy(from, 0, to, 0, from.length);
    }

    /** Each class is the last one with another name, and so takes its place in memory. It prints when each ran. */
    static void unload() throws Exception {
        String bytes = Files.readString(Path.of(System.getProperty("java.class.path"), "Gen0000.class"), StandardCharsets.ISO_8859_1);
        for (int i = 1; System.nanoTime() < end; i++) {
            String name = String.format("Gen%04d", i);
            long start = System.nanoTime();
            runOnce(name, bytes.replace("Gen0000", name).getBytes(StandardCharsets.ISO_8859_1));
            System.out.println(name + " " + start + " " + System.nanoTime());
            System.gc();
        }
    }

    static void runOnce(String name, byte[] code) throws Exception {
        var loader = new ClassLoader() {
            Class<?> define() {
                return defineClass(name, code, 0, code.length);
            }
        };
        var constructor = loader.define().getDeclaredConstructor();
        constructor.setAccessible(true);
        ((Runnable) constructor.newInstance()).run();
    }

    static void yielding() {
        while (System.nanoTime() < end) {
            spin(1000000);
            LockSupport.parkNanos(1000);
        }
    }

    public static void main(String[] words) throws Throwable {
        end = System.nanoTime() + Long.parseLong(words[1]) * 1000000;
        switch (words[0]) {
            case "lambda":
                LongSupplier supplier = () -> work();
                supplier.getAsLong();
                break;
            case "handle":
                MethodHandle handle = MethodHandles.lookup().findStatic(Shapes.class, "work", MethodType.methodType(long.class));
                handle.invoke();
                break;
            case "deep":
                deep(1500);
                break;
            case "jni":
                System.load(words[2]);
                throughC();
                break;
            case "copy":
                copy();
                break;
            case "streams":
                streams();
                break;
            case "serve":
                serve();
                break;
            case "unload":
                unload();
                break;
            default:
                Runnable task = Shapes::yielding;
                ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task)).join();
        }
    }

    /** Many small methods, which go through the tiers while it runs. */
    static void streams() {
        while (System.nanoTime() < end) {
            state += IntStream.range(0, 200).mapToObj(i -> BigInteger.valueOf(i).pow(9).toString())
                .filter(text -> text.matches(".*(12|7)+3.*")).sorted().count();
        }
    }

    /** It asks itself once, so that a library's frames lie outside its own. */
    static void serve() throws Exception {
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 1);
        server.createContext("/", exchange -> {
            streams();
            System.exit(0);
        });
        server.start();
        Socket client = new Socket("127.0.0.1", server.getAddress().getPort());
        client.getOutputStream().write("GET / HTTP/1.0\r\n\r\n".getBytes());
        client.getInputStream().read();
    }
}

class Gen0000 implements Runnable {
    static long state;

    public void run() {
        for (long end = System.nanoTime() + 60000000; System.nanoTime() < end;) {
            for (int i = 0; i < 1000; i++) state = state * 31 + i;
        }
    }
}

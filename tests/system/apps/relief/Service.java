// Leaves 150 MB of garbage, and then does nothing that would collect it.
public class Service {
    static byte[][] cache = new byte[5000][];
    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < cache.length; i++) cache[i] = new byte[30000];
        cache = null;
        Thread.sleep(600000);
    }
}

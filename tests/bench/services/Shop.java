// The service of shop.go, for the JVM.
import com.sun.net.httpserver.HttpServer;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Random;

public class Shop {
    record Item(int id, String text) {}

    public static void main(String[] arguments) throws Exception {
        int leakKB = Integer.parseInt(arguments[0]);
        var cache = new HashMap<String, String>();
        var lost = new ArrayList<String>();
        var random = new Random();

        var server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.createContext("/", exchange -> {
            var cart = new ArrayList<Item>();
            for (int n = 50 + random.nextInt(200); n > 0; n--)
                cart.add(new Item(random.nextInt(), "x".repeat(100 + random.nextInt(100))));
            String body = cart.toString();

            cache.put(exchange.getRequestURI().getPath(), body);
            if (leakKB > 0)
                lost.add(body.substring(0, 1000).repeat(leakKB));
            byte[] reply = (body.length() + "\n").getBytes();
            exchange.sendResponseHeaders(200, reply.length);
            exchange.getResponseBody().write(reply);
            exchange.close();
        });
        server.start();
        System.out.println(server.getAddress().getPort());
    }
}

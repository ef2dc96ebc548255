import com.sun.net.httpserver.HttpServer;
import java.net.InetSocketAddress;
import java.util.Arrays;

public class Hello {
    public static void main(String[] arguments) throws Exception {
        int port = Integer.parseInt(System.getenv("PORT"));
        HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", port), 128);
        server.createContext("/", exchange -> {
            byte[] garbage = Arrays.copyOf("hello".getBytes(), 1 << 16);
            exchange.sendResponseHeaders(200, 5);
            exchange.getResponseBody().write(garbage, 0, 5);
            exchange.close();
        });
        server.start();
    }
}

// The service of sessions.py, for the JVM. It knows nothing of memgov.
import com.sun.net.httpserver.HttpServer;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Random;

public class Sessions {
    record Session(long end, byte[] data) {}

    static long requests;

    public static void main(String[] arguments) throws Exception {
        var passing = new ArrayDeque<Session>();
        var lasting = new ArrayList<byte[]>();
        var dice = new Random(1);

        var address = new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(arguments[0]));
        var server = HttpServer.create(address, 0);
        server.createContext("/", exchange -> {
            long now = requests++;
            while (!passing.isEmpty() && passing.peek().end() < now)
                passing.remove();
            for (int n = Integer.parseInt(exchange.getRequestURI().getPath().substring(1)); n > 0; n--) {
                byte[] data = new byte[1024 + dice.nextInt(3072)];
                if (dice.nextInt(20) == 0)
                    lasting.add(data);
                else
                    passing.add(new Session(now + 150, data));
            }

            byte[] reply = Long.toString(ProcessHandle.current().pid()).getBytes();
            exchange.sendResponseHeaders(200, reply.length);
            exchange.getResponseBody().write(reply);
            exchange.close();
        });
        server.start();
    }
}

// On HUP, the primary replaces its workers one by one: it starts the new one, and then disconnects the old.
const cluster = require("cluster");
const { once } = require("events");

if (cluster.isPrimary) {
    cluster.on("exit", (worker) => worker.exitedAfterDisconnect || cluster.fork());
    process.on("SIGHUP", async () => {
        for (const old of Object.values(cluster.workers)) {
            await once(cluster.fork(), "listening");
            old.disconnect();
        }
    });
    for (let i = 0; i < 3; i++) cluster.fork();
} else {
    require("http").createServer((_, response) => response.end("hello")).listen(process.env.PORT, "127.0.0.1");
}

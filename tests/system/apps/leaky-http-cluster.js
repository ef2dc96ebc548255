// A cluster whose workers keep 1 MiB of each request. Arguments: the port, and "handler" to handle TERM.
const cluster = require("cluster");
const [port, handler] = process.argv.slice(2);
const kept = [];

if (cluster.isPrimary) {
    cluster.on("exit", () => cluster.fork());
    for (let i = 0; i < 4; i++) cluster.fork();
} else {
    if (handler) process.on("SIGTERM", () => cluster.worker.disconnect());
    require("http").createServer((_, response) => {
        kept.push(Buffer.alloc(1 << 20, 1));
        setTimeout(() => response.end("ok\n"), 40);
    }).listen(port, "127.0.0.1");
}

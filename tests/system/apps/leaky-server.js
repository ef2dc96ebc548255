// A server of one process that keeps 1 MiB of each request. Its argument is the port.
const kept = [];

require("http").createServer((_, response) => {
    kept.push(Buffer.alloc(1 << 20, 1));
    response.end("ok\n");
}).listen(process.argv[2], "127.0.0.1");

// Leaks 1 MiB for each request, answers after argv[3] ms, and does not handle SIGTERM.
const [port, delay] = process.argv.slice(2).map(Number);
const kept = [];
require("http").createServer((request, response) => {
  require("fs").writeSync(1, "+");
  kept.push(Buffer.alloc(1 << 20, 1));
  setTimeout(() => { require("fs").writeSync(1, "-"); response.end("ok"); }, delay);
}).listen(port, "127.0.0.1");

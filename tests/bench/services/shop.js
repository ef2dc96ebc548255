// The service of shop.go, for Node.
const http = require("http");

const leakKB = Number(process.argv[2]);
const cache = new Map();
const lost = [];
const below = (n) => Math.floor(Math.random() * n);

const server = http.createServer((request, response) => {
  const cart = Array.from({ length: 50 + below(200) }, () => ({
    id: below(1e9),
    text: "x".repeat(100 + below(100)),
  }));
  const body = JSON.stringify(cart);

  cache.set(request.url, body);
  if (leakKB > 0) lost.push(Buffer.alloc(1000 * leakKB, body).toString("latin1"));
  response.end(`${body.length}\n`);
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));

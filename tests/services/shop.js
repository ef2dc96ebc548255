// The service of shop.go, for Node.
const http = require("http");

const leaks = process.argv[2] === "leak";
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
  if (leaks) lost.push(Buffer.from(body).toString("latin1", 0, 6000));
  response.end(`${body.length}\n`);
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));

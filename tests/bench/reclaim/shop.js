// GET /1,2,3 answers with the value of those orders.
const fs = require("fs");
const http = require("http");

// Read in pieces, so that no copy of the whole file is left as garbage that is easy to page out.
function load(path) {
  const file = fs.openSync(path), buffer = Buffer.alloc(1 << 16), lines = [];
  for (let position = 0, length; (length = fs.readSync(file, buffer, 0, buffer.length, position)); ) {
    let start = 0;
    for (let end; (end = buffer.indexOf(10, start)) >= 0 && end < length; start = end + 1)
      lines.push(buffer.latin1Slice(start, end));
    position += start;
  }
  return lines;
}

const orders = load(process.env.ORDERS);
http.createServer((request, response) => {
  let value = 0;
  for (const number of request.url.slice(1).split(","))
    for (const item of JSON.parse(orders[number]).items) value += item.unit_price * item.count;
  response.end(`${value}\n`);
}).listen(process.env.PORT, "127.0.0.1");

// Leaks with each request. It takes its socket from LISTEN_FDS, and finishes its requests at SIGTERM.
const http = require('http');

const start = `${process.pid}-${Date.now()}`;
const leaked = [];
const server = http.createServer((request, response) => {
  leaked.push(Buffer.alloc(512 * 1024, 1));
  setTimeout(() => response.end(start), 50);
});
server.listen({ fd: 3 });
process.on('SIGTERM', () => server.close(() => process.exit(0)));

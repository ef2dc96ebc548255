// Three workers that make garbage. The first also keeps 1 MiB a second, and writes its PID to a file.
const cluster = require("cluster");

if (cluster.isPrimary) {
  for (let i = 0; i < 3; i++) cluster.fork();
  cluster.on("exit", () => cluster.fork());
} else {
  const leaks = cluster.worker.id === 1;
  const kept = [];
  if (leaks) require("fs").writeFileSync(process.argv[2], `${process.pid}`);
  setInterval(() => {
    const buffer = Buffer.alloc(1 << 20, 1);
    if (leaks) kept.push(buffer);
  }, 1000);
}

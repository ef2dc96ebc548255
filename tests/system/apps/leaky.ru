# A Rack application that keeps 1 MiB of each request.
kept = []
run lambda { |_|
  kept << ("x" * (1 << 20))
  sleep 0.04
  [200, { "content-length" => "3" }, ["ok\n"]]
}

run ->(_) { [200, { "content-length" => "5" }, ["hello"]] }

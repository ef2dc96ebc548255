# A Sidekiq job that keeps 1 MiB, and then answers on a list.
require "sidekiq"

class LeakyJob
  include Sidekiq::Worker
  KEPT = []

  def perform(key)
    KEPT << ("x" * (1 << 20))
    sleep 0.04
    Sidekiq.redis { |redis| redis.rpush(key, "ok") }
  end
end

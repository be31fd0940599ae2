# See varied.py.
module Space
  class Shape
    define_method(:größe) { |wait| [1].sort_by { self.class.count(wait) } }

    def self.count(wait)
      raise
    rescue
      eval("wait.call")
    end
  end
end

arrived = Queue.new
Thread.new { Space::Shape.new.größe(-> { arrived << 1 and sleep }) }.name = "näme"
arrived.pop
$stdout.sync = true
Space::Shape.new.größe(-> { puts or $stdin.gets })

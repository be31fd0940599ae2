# Each mode has one known cause. A comment marks the line that a view should name.
def crunch
  i = 0
  i += 1 while i < 16_000_000 # @crunch
end

def hold(lock)
  10.times do
    lock.lock # @acquire
    sleep 0.01 # @hold
    lock.unlock
    sleep 0.001
  end
end

def consume(tasks)
  tasks.pop # @get
end

def together(count, &work)
  Array.new(count) { Thread.new(&work) }.each(&:join) # @join
end

if ARGV[0] == "gil"
  together(3) { crunch }
else
  tasks, lock = Queue.new, Mutex.new
  consumer = Thread.new { consume(tasks) }
  together(4) { hold(lock) }
  tasks << nil
  consumer.join
end

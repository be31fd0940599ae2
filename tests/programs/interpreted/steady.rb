# See steady.py.

def step(value)
  (value * 31 + 7) % 1_000_003
end

def descend(depth, count)
  return descend(depth - 1, count) if depth > 0
  value = 1
  count.times { value = step(value) }
  value
end

$stdout.sync = true
$stdin.each_line { |line| puts descend(20, line.to_i) }

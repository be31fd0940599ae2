# See work.py.

def cpu_time
  Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)
end

def burn(finish)
  while cpu_time < finish
    i = 0
    i += 1 while i < 5000 # hot
  end
end

def half(start)
  burn(start + 0.025) # half
end

def third(start)
  burn(start + 0.040) # third
end

def fifth(start)
  burn(start + 0.050) # fifth
end

def split(rounds)
  start = cpu_time
  rounds.times do |number|
    half(start + 0.050 * number)
    third(start + 0.050 * number)
    fifth(start + 0.050 * number)
  end
end

def left(microseconds)
  Math.sinh(microseconds)
end

def right(microseconds)
  Math.cosh(microseconds)
end

def pairs(milliseconds)
  draw = 1
  finish = cpu_time + milliseconds / 1000.0
  while cpu_time < finish
    10.times do
      draw = draw * 75 % 65537
      left(20 + draw % 61)
      right(20 + draw % 61)
    end
  end
end

def forks(rounds)
  2.times { puts Process.wait(fork { split(rounds) }) }
end

def reuse(count)
  count.times do |number|
    puts Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
    eval("\n" * (number % 7) + "Math.sinh(1500)", nil, format("made%04d.rb", number))
    GC.start(full_mark: false) if number % 4 == 0
  end
end

def small
  Math.tanh(100_000)
end

def large
  Math.tanh(300_000)
end

def leaks(count)
  count.times do
    small
    large
  end
end

def take(file)
  file.flock(File::LOCK_EX)
end

def locks(milliseconds)
  first, second = File.open("the.lock", "w"), File.open("the.lock", "w")
  first.flock(File::LOCK_EX)
  if fork
    take(second)
  else
    sleep(milliseconds / 1000.0)
    first.flock(File::LOCK_UN)
  end
end

if ARGV[2]
  puts
  $stdout.flush
  $stdin.gets
end
send(ARGV[0], ARGV[1].to_i)

# Two threads compete for the GVL, one computes without it, and the rest wait for other things.
require "zlib"
require_relative "until_read"

def compute
  stop = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + 0.25
  (1..1000).each { |number| number * number } while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < stop
end

def first = compute
def second = compute
def deflates = Zlib.deflate(Random.bytes(4 << 20))
def sleeps = sleep
def pops = Queue.new.pop
def locks = MUTEX.lock
def reads = PIPE[0].read
def joins = SLEEPER.join

def start(name)
  Thread.new do
    Thread.current.name = name
    send(name)
  end
end

MUTEX = Mutex.new.lock
PIPE = IO.pipe
SLEEPER = start("sleeps")
waiters = [SLEEPER, *%w[pops locks reads joins].map { |name| start(name) }]
sleep 0.01 until waiters.all?(&:stop?)
%w[deflates first second].map { |name| start(name) }.each(&:join)
exit!(0)

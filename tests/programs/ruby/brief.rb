# Each caller has its own callees, and every call is over in some 100 ns.
def a_leaf(number) = number + 1
def b_leaf(number) = number - 1
def a_inner(number) = a_leaf(number) + Math.sqrt(number)
def b_inner(number) = b_leaf(number) + Math.cbrt(1)
def a_outer(number) = a_inner(number)
def b_outer(number) = b_inner(number)

stop = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + Float(ARGV.fetch(0, 0.6))
while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < stop
  number = 0
  while number < 10_000
    a_outer(number)
    b_outer(number)
    number += 1
  end
end

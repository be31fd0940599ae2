# Runs until the recording names one of its functions. The file gets its name just after the command has started.
def awaited_function
  count = 0
  count += 1 while count < 1_000_000
end

awaited_function until File.exist?("perf.data") && File.binread("perf.data").include?("awaited_function")
